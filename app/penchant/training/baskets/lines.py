"""Files with a basket on each line, and the header that some of them have."""

import re
from functools import partial
from itertools import accumulate

import polars as pl

from penchant.domain.reading import ReadOptions
from penchant.tables import roles
from penchant.tables.files import File
from penchant.tables.lists import list_files, read_lists
from penchant.tables.source import Notes
from penchant.training.baskets.options import Options
from penchant.training.run import Run
from penchant_models.errors import BadInput, Option
from penchant_models.parts import Parts

_ITEM_HEADER = re.compile("(item|product|article|sku)(s|ids?|names?|list)?|baskets?|transactions?|col(umn)?|v?")
"""Without its number. pandas calls columns 0, 1, 2, and R calls them V1, V2, V3."""
_OTHER_ROLES = ("order", "id", "customer")
_VALUES_COMPARED = 10_000


def read_lines(run: Run[Options]) -> Parts[pl.DataFrame]:
    """A row for each item: its `line`, counted on through the files, and its `value`."""
    readers = [partial(_read_file, file, run.reading) for file in list_files(run.data, run.reading)]
    notes = Notes()
    lists = run.cluster.noting(readers, notes) if run.cluster else Parts.here(*(read(notes) for read in readers))
    run.notes.extend(notes)
    lines = lists.map(lambda rows: rows["line"].max() or 0).fetch()
    return lists.with_each(_numbered_after, accumulate(lines[:-1], initial=0))


def _numbered_after(before: int, rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pl.col("line").cast(pl.Int64) + before)


def _read_file(file: File, reading: ReadOptions, notes: Notes) -> pl.DataFrame:
    rows = read_lists(file, reading)
    if reading.header_row:
        return rows.filter(pl.col("line") > reading.header_row)
    first = rows["line"] == (rows["line"].min() or 0)
    header, rest = rows["value"].filter(first).to_list(), rows.filter(~first)
    heads_a_table = _heads_a_table(header, rest)
    if not (heads_a_table or _is_header(header, rest)):
        return rows
    if heads_a_table or len(set(map(_stem, header))) > 1:
        raise BadInput(
            f"{file.name} begins with the header {', '.join(header[:4])}, so not all its columns are items. With "
            f"{Option('layout', 'lines')} each line holds only a basket's items: remove the other columns. "
            f"For a row per order line, leave {Option('layout')} out.",
            "layout",
        )
    notes.add(f"Took the line that begins with {header[0]!r} as a header, not a basket.")
    return rest


def _heads_a_table(first: list[str], rest: pl.DataFrame) -> bool:
    """It names two of the roles in a table of orders, with words that are not items later on."""
    later = set(rest["value"].head(_VALUES_COMPARED))
    headers = {name: name for name in first if name not in later}
    return sum(bool(roles.in_orders(role, headers)) for role in ("order", "customer", "date", "item", "quantity")) > 1


def _is_header(first: list[str], rest: pl.DataFrame) -> bool:
    """Its words name columns, no later item is spelled like them, and the later lines fill half of those columns."""
    stems = set(map(_stem, first))
    known = (_ITEM_HEADER.fullmatch(stem) or any(roles.candidates(r, [stem]) for r in _OTHER_ROLES) for stem in stems)
    if rest.is_empty() or not all(known):
        return False
    widest = rest["line"].unique_counts().to_numpy().max()
    return 2 * widest >= len(first) and stems.isdisjoint(map(_stem, rest["value"].head(_VALUES_COMPARED)))


def _stem(value: str) -> str:
    return roles.squeeze(value).rstrip("0123456789")
