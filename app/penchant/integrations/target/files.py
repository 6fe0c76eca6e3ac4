"""The files that Target takes in: their spellings and their limits."""

import csv
import io
import re
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

from penchant.serving.catalogue import Listing
from penchant_models.errors import BadInput

MAX_PROFILE_BYTES = 64_000
ENTITY_COLUMNS = ("id", "name", "categoryId", "message", "thumbnailUrl", "value", "pageUrl", "inventory", "margin")
CUSTOM_COLUMNS = tuple(f"custom{number}" for number in range(1, 11))
"""Left blank. Adobe's template asks for 19 values a line."""
UNCOUNTED_STOCK = 999_999
MAX_CATEGORY = 250


@dataclass(frozen=True)
class ProfileFormat:
    file_name: str
    """With a place for the part's number."""
    first_header: str
    spell: Callable[[str], str]
    unfit: str
    """The characters that an id cannot hold."""
    max_bytes: int
    max_rows: int | None
    max_attributes: int | None

    def header(self, names: Iterable[str]) -> bytes:
        return f"{self.first_header},".encode() + self.line(names)

    def line(self, cells: Iterable[str]) -> bytes:
        line = ",".join(map(self.spell, cells)).encode() + b"\n"
        if len(line) > MAX_PROFILE_BYTES:
            raise BadInput("Target holds 64 KB of attributes for a profile. Choose fewer.", "attribute")
        return line


@lru_cache(4096)
def _url_encoded(cell: str) -> str:
    return quote(cell, safe="")


def _backslash_quoted(cell: str) -> str:
    return '"' + cell.replace('"', '\\"') + '"' if re.search(r'[,"\r\n]', cell) else cell


BULK_UPDATE = ProfileFormat("bulk-update-{}.txt", "batch=thirdPartyId", _url_encoded, "+/", 50_000_000, 500_000, None)
# How a backslash itself is to be written is not documented.
CUSTOMER_ATTRIBUTES = ProfileFormat(
    "customer-attributes-{}.csv", "customer_id", _backslash_quoted, "\\", 100_000_000, None, 200
)


def write_parts(form: ProfileFormat, header: bytes, lines: Iterable[bytes], folder: Path) -> list[Path]:
    """Splits at the format's limits. The parts of an earlier run stay until all are written, and then none stays."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as drafts:
        names, pending = list[str](), iter(lines)
        line = next(pending, None)
        while line is not None:
            names.append(form.file_name.format(f"{len(names) + 1:03}"))
            with Path(drafts, names[-1]).open("wb") as part:
                size, rows = part.write(header), 1
                while line is not None and size + len(line) < form.max_bytes and rows != form.max_rows:
                    size, rows, line = size + part.write(line), rows + 1, next(pending, None)
        for earlier in list(folder.glob(form.file_name.format("[0-9]" * 3))):
            earlier.unlink()
        return [Path(drafts, name).replace(folder / name) for name in names]


def is_entity_id(item: str) -> bool:
    """Target takes no id that would need encoding in a URL."""
    return _url_encoded(item) == item


def entity_header() -> str:
    return "## RECS" + ",".join(f"entity.{column}" for column in ENTITY_COLUMNS + CUSTOM_COLUMNS) + "\n"


def entity_row(listing: Listing) -> Sequence[object]:
    """A blank changes nothing in Target, and an item left out stays for 61 days.

    So a hidden item has no stock, and one whose stock nobody counts has plenty. A comma would part a category in two.
    """
    stock = 0 if listing.hidden else UNCOUNTED_STOCK if listing.stock is None else max(listing.stock, 0)
    margin = None if listing.margin is None or listing.price is None else round(listing.margin * listing.price, 4)
    category = listing.category and listing.category.replace(",", ";")[:MAX_CATEGORY]
    own = listing.item, listing.name, category, None, listing.image, listing.price, listing.url, stock, margin
    return *own, *[None] * len(CUSTOM_COLUMNS)


def csv_line(cells: Iterable[object]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(" ".join(c.splitlines()) if isinstance(c, str) else c for c in cells)
    return text.getvalue()
