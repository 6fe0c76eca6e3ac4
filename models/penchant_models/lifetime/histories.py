"""Each customer's recency, frequency and spend on a given day, and the weights that a fit needs of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant_models.arrays import Floats, Ints
from penchant_models.lifetime.arrays import run_starts, sum_by
from penchant_models.lifetime.ledger import MICROS, Ledger

_BITS = 20
_MASK = (1 << _BITS) - 1
_SPEND_STEPS = 256
"""Steps per unit of log spend. Pooling spends this close moves the spend parameters by about 1e-5 of their size."""
_GRAINS = 2.0**26
"""Log spends are summed in whole grains, so that the weights do not depend on how customers were divided."""


@dataclass(frozen=True, slots=True)
class Histories:
    """A row per customer who had bought by `as_of`. Days count from the customer's first purchase."""

    as_of: int
    customer: Ints
    """Places in the ledger's ids."""
    frequency: Ints
    """Days with a purchase, after the first."""
    recency_days: Ints
    age_days: Ints
    orders: Ints
    """The purchases that tell of spend: all but a free first order, and at least one."""
    total_spend: Floats
    """After refunds, and never below zero."""
    repeat_spend: Floats
    """The mean of the repeat purchases; 0 without any."""

    @classmethod
    def of(cls, ledger: Ledger, as_of: int, refunds_through: int | None = None) -> Self:
        """A refund comes off its own day's purchase. What is left of it lowers all the customer's purchases alike.

        `refunds_through` also takes in the refunds that trail after the last day of sales.
        """
        seen = ledger.day <= as_of
        counted = seen if refunds_through is None else seen | (~ledger.bought & (ledger.day <= refunds_through))
        rows = np.flatnonzero(seen & ledger.bought)
        buyer = ledger.customer[rows]
        starts = np.flatnonzero(run_starts(buyer))
        ends = np.append(starts, len(rows))[1:] - 1
        customer, frequency = buyer[starts], ends - starts
        first_day, last_day = ledger.day[rows[starts]], ledger.day[rows[ends]]

        paid = np.maximum(ledger.net_micros[rows], 0)
        gross = sum_by(buyer, paid)[customer]
        net = np.maximum(sum_by(ledger.customer, ledger.net_micros * counted)[customer], 0)
        repeat = (gross - paid[starts]) * (net / np.maximum(gross, 1)) / np.maximum(frequency, 1)
        orders = np.maximum(frequency + ledger.sign[rows[starts]], 1)
        recency, age = last_day - first_day, as_of - first_day
        return cls(as_of, customer, frequency, recency, age, orders, net / MICROS, repeat / MICROS)

    def __len__(self) -> int:
        return len(self.customer)


@dataclass(frozen=True, slots=True)
class Patterns:
    """The distinct (frequency, recency, age) rows, and how many customers have each."""

    frequency: Ints
    recency_days: Ints
    age_days: Ints
    customers: Floats


@dataclass(frozen=True, slots=True)
class Spends:
    """Repeat buyers, pooled by frequency and mean repeat spend."""

    frequency: Ints
    log_spend: Floats
    """The mean, in each pool, of the log of the mean repeat spend."""
    customers: Floats


@dataclass(frozen=True, slots=True)
class Weights:
    """All that a fit needs. It holds no id, and its size is bounded by the days covered, not by the customers."""

    patterns: Patterns
    spends: Spends

    @classmethod
    def of(cls, histories: Histories) -> Self:
        keys, counts = np.unique(_pattern_keys(histories), return_counts=True)
        paying = np.flatnonzero(histories.repeat_spend > 0)
        spends = Spends(histories.frequency[paying], np.log(histories.repeat_spend[paying]), np.ones(len(paying)))
        return cls(_patterns(keys, counts.astype(np.float64)), _pooled([spends]))

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        """The weights of all the parts' customers, none of whom may be in two parts."""
        if len(parts) == 1:
            return parts[0]
        keys, row = np.unique(np.concatenate([_pattern_keys(part.patterns) for part in parts]), return_inverse=True)
        customers = sum_by(row, np.concatenate([part.patterns.customers for part in parts]))
        return cls(_patterns(keys, customers), _pooled([part.spends for part in parts]))


def _pattern_keys(rows: Histories | Patterns) -> Ints:
    return (rows.frequency << _BITS | rows.age_days) << _BITS | rows.recency_days


def _patterns(keys: Ints, customers: Floats) -> Patterns:
    return Patterns(keys >> 2 * _BITS, keys & _MASK, keys >> _BITS & _MASK, customers)


def _pooled(parts: Sequence[Spends]) -> Spends:
    frequency = np.concatenate([part.frequency for part in parts])
    customers = np.concatenate([part.customers for part in parts])
    grains = np.rint(np.concatenate([part.log_spend for part in parts]) * customers * _GRAINS)
    step = np.rint(grains / customers / _GRAINS * _SPEND_STEPS).astype(np.int64) + _MASK // 2
    keys, pool = np.unique(frequency << _BITS | step, return_inverse=True)
    pooled = sum_by(pool, customers)
    return Spends(keys >> _BITS, sum_by(pool, grains) / pooled / _GRAINS, pooled)
