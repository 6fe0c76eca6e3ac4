"""The exports of shop platforms, as `platforms.toml` describes them."""

import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Literal

from pydantic import Field

from penchant.tables.roles import squeeze
from penchant_models.config import Strict


class Sale(Strict):
    """The headers of a reduced price, and of its first and last day."""

    price: str
    starts: str = ""
    ends: str = ""


class Platform(Strict):
    name: str = ""
    signature: tuple[str, ...] = ()
    """The headers by which the export is known. It has them all."""
    columns: dict[str, list[str]] = Field(default_factory=dict)
    """Each role's headers, the best first. A last * stands for any text. Other roles are found as in any table."""
    sales: tuple[str, ...] = ()
    """Orders: statuses that mean a sale here, though not elsewhere."""
    no_sales: tuple[str, ...] = ()
    """Orders: statuses that mean no sale here, though not elsewhere."""
    entries: dict[str, str] = Field(default_factory=dict)
    """Orders: a header whose cells list the lines, and a pattern for one line, which names each field's group."""
    group: str = ""
    """Products: the header that is equal on all of a product's rows, the first of which speaks for the others."""
    hidden: tuple[str, ...] = ()
    """Products: conditions, as for the option `where`, under which an item is not on sale."""
    sold_out: tuple[str, ...] = ()
    untracked: tuple[str, ...] = ()
    """Products: conditions under which an item can be bought whatever its stock."""
    sale: Sale | None = None
    missing: tuple[str, ...] = ()
    """Products: words that stand where a number is not known."""
    options: tuple[tuple[str, str], ...] = ()
    """Products: a pattern for the lower-case header that names an option, such as Size, and one for its value's."""
    assignments: str = ""
    """Products: the header whose cells read `colour=red,size=S|M`."""

    def columns_for(self, role: str, columns: Sequence[str]) -> list[str]:
        """The columns that have this role, the best first."""
        return [name for header in self.columns.get(role, ()) for name in named(header, columns)]


def named(header: str, columns: Sequence[str]) -> list[str]:
    """The columns that are this header."""
    stem, is_open = squeeze(header), header.endswith("*")
    return [name for name in columns if stem and (squeeze(name).startswith(stem) if is_open else squeeze(name) == stem)]


def platform_of(export: Literal["orders", "products"], columns: Sequence[str]) -> Platform:
    """The platform that wrote these headers, or one of which nothing is known."""
    fitting = (each for each in _platforms()[export] if all(named(header, columns) for header in each.signature))
    return next(fitting, Platform())


@cache
def _platforms() -> dict[str, list[Platform]]:
    listed = tomllib.loads(files("penchant.tables").joinpath("platforms.toml").read_text("utf-8"))
    return {export: [Platform.model_validate(entry) for entry in entries] for export, entries in listed.items()}
