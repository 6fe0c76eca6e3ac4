"""Held-out orders as questions with known answers: one item is hidden, and a method is asked for it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from penchant_models.errors import NoSignal
from penchant_models.recommend.links import MAX_SEEDS
from penchant_models.recommend.log import Log
from penchant_models.recommend.report import Situation

HELD_OUT_SHARES = (0.15, 0.25, 0.4)
WANTED_PEOPLE = 500
"""The first of the shares that holds this many people's orders is held out, or else the last."""
PART_SHARES = (0.45, 0.2, 0.35)
MAX_ORDERS_PER_PERSON = 8
MIN_PEOPLE = 12
MAX_HIDDEN_PER_ORDER = 10


class Split(NamedTuple):
    """The earlier orders, and the later ones dealt by customer into three parts."""

    past: Log
    tuning: Log
    choosing: Log
    testing: Log
    first_day: float | None
    """Of the later orders, in days since 1970; None if they were drawn at random."""


def split_log(log: Log, rng: np.random.Generator) -> Split:
    by_time = (log.days == log.days.min()).mean() < 1 - HELD_OUT_SHARES[-1]
    times = log.days if by_time else rng.random(len(log.days))
    for cut in np.quantile(times, 1 - np.array(HELD_OUT_SHARES), method="higher"):
        later = times >= cut
        orders = np.flatnonzero(later)
        distinct, person = np.unique(people(log)[orders], return_inverse=True)
        if len(distinct) >= WANTED_PEOPLE:
            break
    if len(distinct) < MIN_PEOPLE or log.orders[~later].nnz == 0:
        raise NoSignal(
            f"Too little data to test a recommender: the held-out orders come from {len(distinct)} customers or "
            f"anonymous orders, and {MIN_PEOPLE} are needed."
        )
    parts = np.searchsorted(np.cumsum(PART_SHARES), (rng.permutation(len(distinct)) + 0.5) / len(distinct))[person]
    tuning, choosing, testing = (log.select(orders[parts == part]) for part in range(3))
    return Split(log.select(~later), tuning, choosing, testing, float(cut) if by_time else None)


def people(log: Log) -> NDArray[np.int64]:
    """Who placed each order. Every anonymous order is taken to be someone else's."""
    return np.where(log.customers >= 0, log.customers, -1 - np.arange(len(log.customers)))


@dataclass(frozen=True)
class Cases:
    """Row `c` of every field describes case `c`. Cases are in random order."""

    hidden: NDArray[np.int32]
    carts: sparse.csr_array
    customers: NDArray[np.int32]
    """-1 for one whom the past does not know."""
    levels: NDArray[np.int32]
    people: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.hidden)

    def select(self, chosen: NDArray[Any] | slice) -> "Cases":
        return Cases(*(part[chosen] for part in vars(self).values()))

    def of_customers(self, matrix: sparse.csr_array) -> sparse.csr_array:
        """Cases × items, from customers × items."""
        known = np.flatnonzero(self.customers >= 0).astype(np.int32)
        ones = np.ones(len(known), np.float32)
        return sparse.csr_array((ones, (known, self.customers[known])), (len(self), matrix.shape[0])) @ matrix

    def told(self, situation: Situation, past: Log) -> "Cases":
        """The cases as they are in that situation, less those in which nothing is left to go by."""
        cases = self
        if situation == "one_item":
            cases = self._with_one_item(past)
        elif situation == "customer_alone":
            cases = replace(self, carts=sparse.csr_array(self.carts.shape, dtype=np.float32))
        if situation in ("anonymous_cart", "one_item"):
            cases = replace(cases, customers=np.full_like(self.customers, -1))
        return cases.select((np.diff(cases.carts.indptr) > 0) | (cases.customers >= 0))

    def _with_one_item(self, past: Log) -> Self:
        """The viewed item is one of the cart or, where orders hold a single item, the customer's favourite."""
        sizes, history = np.diff(self.carts.indptr), self.of_customers(past.history)
        viewed = np.where(np.diff(history.indptr) > 0, history.argmax(axis=1), self.hidden)
        filled = np.flatnonzero(sizes)
        viewed[filled] = self.carts.indices[self.carts.indptr[filled] + filled % sizes[filled]]
        rows = np.flatnonzero(viewed != self.hidden).astype(np.int32)
        ones = np.ones(len(rows), np.float32)
        return replace(self, carts=sparse.csr_array((ones, (rows, viewed[rows].astype(np.int32))), self.carts.shape))


def draw_cases(later: Log, past: Log, wanted: int, rng: np.random.Generator) -> Cases:
    """About `wanted` cases. Each order gives equally many and each person only a few orders, so none dominates."""
    starts, items = later.orders.indptr, later.orders.indices
    filled = rng.permutation(np.flatnonzero(np.diff(starts)))
    filled = filled[np.argsort(people(later)[filled], kind="stable")]
    buyers = people(later)[filled]
    filled = filled[np.arange(len(filled)) - np.searchsorted(buyers, buyers) < MAX_ORDERS_PER_PERSON]
    each = min(-(-wanted // max(len(filled), 1)), MAX_HIDDEN_PER_ORDER)
    orders = rng.permutation(np.tile(filled, each))[:wanted]
    drawn = [rng.permutation(items[starts[order] : starts[order + 1]])[: MAX_SEEDS + 1] for order in orders]
    ends = np.cumsum([0, *(len(order) - 1 for order in drawn)], dtype=np.int32)
    in_carts = np.concatenate([items[:0], *(order[1:] for order in drawn)])
    customers = later.customers[orders]
    known = np.append(np.diff(past.times.indptr) > 0, False)
    return Cases(
        hidden=np.array([order[0] for order in drawn], np.int32),
        carts=sparse.csr_array((np.ones(len(in_carts), np.float32), in_carts, ends), (len(drawn), past.item_count)),
        customers=np.where(known[customers], customers, -1),
        levels=later.levels[orders],
        people=people(later)[orders],
    )
