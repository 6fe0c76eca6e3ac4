"""Baskets in the compact form that mining and questions work on."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from penchant_models.arrays import Flags
from penchant_models.errors import BadInput
from penchant_models.fees import is_fee
from penchant_models.values import item_key

Counts: TypeAlias = NDArray[np.int64]


@dataclass(frozen=True)
class Baskets:
    """Basket `b` holds the items `codes[starts[b]:starts[b + 1]]`, each once. A code is a row of `items`."""

    starts: Counts
    codes: NDArray[np.int32]
    items: pl.DataFrame
    """`id` (folded), `item` (as shown), `name`, `category`, `feature` (of a virtual item), and the flag `fee`."""
    facts: pl.DataFrame
    """A row per basket: its id as `basket` and, where known, `customer`, `date` and `weight`."""

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def customers(self) -> pl.Series:
        """Whose each basket is. Where the data names no customers, a basket stands for one."""
        return self.facts["customer" if "customer" in self.facts else "basket"]

    @cached_property
    def owners(self) -> NDArray[np.int32]:
        """The basket that each entry of `codes` is in."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.starts))

    @cached_property
    def counts(self) -> Counts:
        """The number of baskets that hold each item."""
        return np.bincount(self.codes, minlength=len(self.items))

    @cached_property
    def virtual(self) -> Flags:
        return virtual_among(self.items)

    @cached_property
    def sizes(self) -> Counts:
        """The number of real items in each basket."""
        return self.holding(~self.virtual) if self.virtual.any() else np.diff(self.starts)

    @property
    def dates(self) -> pl.Series:
        """Gives the baskets' dates, or none if the data has none."""
        return self.facts.get_column("date", default=pl.Series("date", dtype=pl.Date))

    def holding(self, wanted: Flags) -> Counts:
        """How many of the wanted items each basket holds."""
        return np.bincount(self.owners[wanted[self.codes]], minlength=len(self))

    def only(self, kept: Flags) -> Self:
        """The same items, in fewer baskets."""
        lengths = np.diff(self.starts)
        codes = self.codes[np.repeat(kept, lengths)]
        return replace(self, starts=starts_of(lengths[kept]), codes=codes, facts=self.facts.filter(kept))

    def take(self, places: NDArray[np.integer]) -> Self:
        """These baskets, in this order."""
        lengths = self.starts[places + 1] - self.starts[places]
        starts = starts_of(lengths)
        codes = self.codes[np.arange(starts[-1]) + np.repeat(self.starts[places] - starts[:-1], lengths)]
        return replace(self, starts=starts, codes=codes, facts=self.facts[places])

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        """All the baskets of parts that have the same items."""
        if len(parts) == 1:
            return parts[0]
        starts = starts_of(np.concatenate([np.diff(part.starts) for part in parts]))
        codes = np.concatenate([part.codes for part in parts])
        return cls(starts, codes, parts[0].items, pl.concat([part.facts for part in parts]))

    def to_frame(self) -> pl.DataFrame:
        """`facts`, with each basket's `codes` as a list."""
        import pyarrow as pa

        # From buffers, since pyarrow imports pandas to look at any NumPy array.
        values = pa.Array.from_buffers(pa.int32(), len(self.codes), [None, pa.py_buffer(self.codes)])
        buffers = [None, pa.py_buffer(self.starts)]
        lists = pa.Array.from_buffers(pa.large_list(pa.int32()), len(self), buffers, children=[values])
        return self.facts.with_columns(codes=pl.Series(lists))

    @classmethod
    def from_frame(cls, frame: pl.DataFrame, items: pl.DataFrame) -> Self:
        starts = starts_of(frame["codes"].list.len().to_numpy())
        return cls(starts, frame["codes"].explode().drop_nulls().to_numpy(), items, frame.drop("codes"))


def starts_of(lengths: NDArray[np.integer]) -> Counts:
    """Where each of a row of runs begins, and where the last ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def find_items(items: pl.DataFrame, wanted: Iterable[str], field: str | None = None) -> Flags:
    """Which items are meant. Each of `wanted` is an id or, failing that, a name or category, with * for any text."""
    found = np.zeros(len(items), np.bool_)
    for text in wanted:
        meant = items["id"] == item_key(text)
        if not meant.any():
            pattern = "(?is)^" + ".*".join(map(_however_spaced, text.strip().split("*"))) + "$"
            matches = pl.any_horizontal(pl.col("id", "name", "category").str.contains(pattern))
            meant = items.select(matches.fill_null(False)).to_series()
        if not meant.any():
            raise BadInput(f"No item has the id, name or category {text!r}.", field)
        found |= meant.to_numpy()
    return found


def _however_spaced(text: str) -> str:
    """A pattern for the text. Pages and terminals show a run of spaces as one, and people type what they see."""
    return r"\s+".join(map(pl.escape_regex, re.split(r"\s+", text)))


def virtual_among(items: pl.DataFrame) -> Flags:
    """Says which items are virtual. They are numbered after the real ones."""
    return np.arange(len(items)) >= items["feature"].null_count()


def with_fees(items: pl.DataFrame, keep: Iterable[str]) -> pl.DataFrame:
    """Flags postage and fees, which count in itemsets and rules like any item but take no part in offers."""
    return items.with_columns(fee=is_fee(pl.coalesce("name", "item")) & pl.Series(~find_items(items, keep, "keep")))


def names_of(items: pl.DataFrame, shown: list[str]) -> dict[str, str]:
    """The names of those of the items shown that have one."""
    return dict(items.filter(pl.col("item").is_in(shown)).select("item", "name").drop_nulls().iter_rows())
