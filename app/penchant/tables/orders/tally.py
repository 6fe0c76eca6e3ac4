"""What the order lines of a table add up to. Tallies of its parts can be added, in bounded memory."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from penchant_models.frames import changes

EXACT_UP_TO = 1 << 20


@dataclass
class Distinct:
    """Counts different values by keeping their smallest hashes: exactly while all fit, and then to about 0.1%."""

    _held: list[NDArray[np.uint64]] = field(default_factory=list)
    _ceiling: int = 2**64 - 1

    @classmethod
    def of(cls, values: pl.Series) -> Self:
        values = values.drop_nulls()
        firsts = values.filter(changes(values)) if values.head(1_000).n_unique() < 900 else values
        return cls([firsts.hash().to_numpy()])

    def add(self, other: "Distinct") -> None:
        self._ceiling = min(self._ceiling, other._ceiling)
        self._held += [hashes[hashes <= np.uint64(self._ceiling)] for hashes in other._held]
        if sum(map(len, self._held)) > 3 * EXACT_UP_TO:
            self._compact()

    def _compact(self) -> None:
        hashes = np.sort(np.concatenate([np.empty(0, np.uint64), *self._held]))
        hashes = hashes[changes(pl.Series(hashes)).to_numpy() & (hashes <= np.uint64(self._ceiling))][:EXACT_UP_TO]
        self._held = [hashes]
        if len(hashes) == EXACT_UP_TO:
            self._ceiling = int(hashes[-1])

    def worded(self, noun: str) -> str:
        self._compact()
        count = len(self._held[0])
        if count < EXACT_UP_TO:
            return f"{count:,} {noun}{'s' * (count != 1)}"
        return f"about {round(count * 2**64 / self._ceiling, -4):,.0f} {noun}s"


@dataclass
class Tally:
    """The counts and sums of some order lines."""

    rows: int = 0
    lines: int = 0
    """The lines among the rows that were kept."""
    left_out: Counter[str] = field(default_factory=Counter)
    blank: Counter[str] = field(default_factory=Counter)
    """For each column, the number of lines that have no value in it."""
    money: dict[str, float] = field(default_factory=dict)
    """The sum in each currency, which is empty where the table names none."""
    orders: Distinct = field(default_factory=Distinct)
    customers: Distinct = field(default_factory=Distinct)
    period: tuple[datetime, ...] = ()

    def add(self, other: "Tally") -> None:
        self.rows += other.rows
        self.lines += other.lines
        self.left_out += other.left_out
        self.blank += other.blank
        self.money |= {name: self.money.get(name, 0) + amount for name, amount in other.money.items()}
        self.orders.add(other.orders)
        self.customers.add(other.customers)
        if times := self.period + other.period:
            self.period = min(times), max(times)
