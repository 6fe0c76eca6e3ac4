"""All the baskets, in one part or in many, and the totals that mining and the report need of them."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from operator import attrgetter
from typing import Self

import numpy as np
import polars as pl

from penchant_models.arrays import Flags
from penchant_models.baskets.baskets import Baskets, Counts, virtual_among
from penchant_models.parts import Parts


@dataclass(frozen=True)
class Sales:
    parts: Parts[Baskets]
    """A basket is whole in one part, and an item has the same code in all."""
    items: pl.DataFrame

    @classmethod
    def of(cls, baskets: Baskets) -> Self:
        return cls(Parts.here(baskets), baskets.items)

    def __len__(self) -> int:
        return self._baskets

    @cached_property
    def _baskets(self) -> int:
        return self.parts.total(len)

    @cached_property
    def counts(self) -> Counts:
        """The number of baskets that hold each item."""
        counts: Counts = self.parts.total(attrgetter("counts"))
        return counts

    @cached_property
    def virtual(self) -> Flags:
        return virtual_among(self.items)

    @cached_property
    def sizes(self) -> dict[int, int]:
        """The number of baskets with each number of real items."""
        found = self.parts.total(lambda part: Counter(dict(enumerate(np.bincount(part.sizes).tolist()))))
        return dict(sorted((+found).items()))

    @cached_property
    def span(self) -> tuple[date, date] | None:
        """The times of the earliest and the latest basket, if any has a date."""
        ends = self.parts.total(lambda part: [part.dates.min(), part.dates.max()] if part.dates.count() else [])
        known = [end for end in ends if isinstance(end, date)]
        return (min(known), max(known)) if known else None
