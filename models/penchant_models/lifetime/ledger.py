"""A purchase log boiled down to one row per customer and day. Ledgers of batches merge, in any order."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from penchant_models.arrays import Flags, Floats, Ints
from penchant_models.errors import BadInput
from penchant_models.frames import Frame, changes
from penchant_models.lifetime.arrays import Signs, run_starts, sorting_order, sum_by
from penchant_models.lifetime.config import LifetimeConfig
from penchant_models.lifetime.lines import number_ids, usable_lines
from penchant_models.lifetime.report import LineCounts
from penchant_models.parts import positions

MICROS = 1e6
"""Money is summed in whole millionths, so that sums are exact and do not depend on the order of the lines."""

_MERGE_FROM_ROWS = 1_000_000


@dataclass(frozen=True)
class Ledger:
    """The arrays have a row per customer and day, sorted by both."""

    ids: pl.Series
    customer: Ints
    """Places in `ids`."""
    day: Ints
    net_micros: Floats
    """The day's purchases less its refunds."""
    sign: Signs
    """The sign of the day's largest line: 1 if anything was paid for, 0 for a free order, −1 for refunds alone."""
    lines: LineCounts
    refunded_micros: float

    @cached_property
    def bought(self) -> Flags:
        """The days with a purchase. A free order can be a customer's first, but is never a repeat."""
        bought, orders = self.sign > 0, np.flatnonzero(self.sign >= 0)
        bought[orders[run_starts(self.customer[orders])]] = True
        return bought

    @classmethod
    def of(cls, data: Frame, config: LifetimeConfig) -> Self:
        lines, counts = usable_lines(data, config)
        day, amount = lines["day"].to_numpy(), lines["amount"].to_numpy()
        micros, sign = np.rint(amount * MICROS), np.sign(amount).astype(np.int8)
        # Neighbouring lines of one order are summed first, which leaves far fewer to sort.
        new_customer = changes(lines["customer"])
        ids, places = number_ids(lines["customer"].filter(new_customer))
        orders = np.flatnonzero(new_customer.to_numpy() | run_starts(day))
        customer = places[np.cumsum(new_customer.to_numpy()[orders]) - 1]
        days = _by_day(
            customer, day[orders].astype(np.int64), np.add.reduceat(micros, orders), np.maximum.reduceat(sign, orders)
        )
        return cls(ids, *days, counts, abs(float(micros[sign < 0].sum())))

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        """The ledger of all the parts' lines. A customer, and even one day of theirs, may be in several."""
        if len(parts) == 1:
            return parts[0]
        ids, places = number_ids(pl.concat([part.ids for part in parts], rechunk=True))
        offsets = np.cumsum([0, *(len(part.ids) for part in parts[:-1])])
        days = _by_day(
            np.concatenate([places[offset + part.customer] for offset, part in zip(offsets, parts, strict=True)]),
            np.concatenate([part.day for part in parts]),
            np.concatenate([part.net_micros for part in parts]),
            np.concatenate([part.sign for part in parts]),
        )
        lines = sum((part.lines for part in parts), LineCounts())
        return cls(ids, *days, lines, sum(part.refunded_micros for part in parts))

    def cut(self, count: int) -> list[Self]:
        """Cuts it into ledgers, with each customer always in the same one. The first carries the counts of lines."""
        places = (self.ids.hash().to_numpy() % count).astype(np.uint16)
        pieces: list[Self] = []
        renumbered = np.empty(len(self.ids), np.int64)
        for own, rows in zip(positions(places, count), positions(places[self.customer], count), strict=True):
            renumbered[own] = np.arange(len(own))
            days = renumbered[self.customer[rows]], self.day[rows], self.net_micros[rows], self.sign[rows]
            counts = (LineCounts(), 0.0) if pieces else (self.lines, self.refunded_micros)
            pieces.append(type(self)(self.ids[own], *days, *counts))
        return pieces

    @classmethod
    def of_batches(
        cls, batches: Iterable[Frame], config: LifetimeConfig, held_rows: float = math.inf
    ) -> Iterator[Self]:
        """A ledger each time that `held_rows` are passed, and a last one.

        Holds one batch of lines at a time. Merging whenever the rows have doubled keeps the work near linear.
        """
        parts: list[Self] = []
        for batch in batches:
            if sum(len(part.day) for part in parts) > held_rows:
                parts = [cls.merge(parts)]
                yield parts.pop()
            parts.append(cls.of(batch, config))
            if sum(len(part.day) for part in parts[1:]) > max(len(parts[0].day), _MERGE_FROM_ROWS):
                parts = [cls.merge(parts)]
        if not parts:
            raise BadInput("The data has no rows.")
        yield cls.merge(parts)


@dataclass(frozen=True)
class Totals:
    """What is known of a whole log from the ledgers of its customers."""

    lines: LineCounts
    refunded_micros: float
    customers: int
    last_day: int
    purchases: Counter[int]
    """The number of purchases on each day."""

    @classmethod
    def of(cls, ledger: Ledger) -> Self:
        days = ledger.day[ledger.bought]
        first = int(days.min()) if len(days) else 0
        counts = np.bincount(days - first)
        active = np.flatnonzero(counts)
        purchases = Counter(dict(zip((first + active).tolist(), counts[active].tolist(), strict=True)))
        last_day = int(ledger.day.max(initial=np.iinfo(np.int32).min))
        return cls(ledger.lines, ledger.refunded_micros, len(ledger.ids), last_day, purchases)

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(
            self.lines + other.lines,
            self.refunded_micros + other.refunded_micros,
            self.customers + other.customers,
            max(self.last_day, other.last_day),
            self.purchases + other.purchases,
        )


def _by_day(customer: Ints, day: Ints, micros: Floats, sign: Signs) -> tuple[Ints, Ints, Floats, Signs]:
    earliest = day.min(initial=0)
    bits = int(day.max(initial=0) - earliest).bit_length()
    key = customer << bits | (day - earliest)
    order = sorting_order(key)
    key = key[order]
    starts = run_starts(key)
    row = np.cumsum(starts) - 1
    key = key[starts]
    largest = np.full(len(key), -1, np.int8)
    np.maximum.at(largest, row, sign[order])
    return key >> bits, (key & ((1 << bits) - 1)) + earliest, sum_by(row, micros[order]), largest
