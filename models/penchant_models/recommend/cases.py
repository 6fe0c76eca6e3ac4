"""Held-out orders as questions with known answers: one item is hidden, and a method is asked for it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from penchant_models.hidden_item import hide_one
from penchant_models.links import MAX_SEEDS
from penchant_models.matrices import nothing, one_per_row
from penchant_models.recommend.log import Log
from penchant_models.recommend.report import Situation

MAX_ORDERS_PER_PERSON = 8
MAX_HIDDEN_PER_ORDER = 10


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
        return one_per_row(self.customers, matrix.shape[0]) @ matrix

    def distinct(self) -> tuple["Cases", NDArray[np.intp]]:
        """The different questions, and each case's place among them. A customer without a cart asks only one."""
        carts = np.where(np.diff(self.carts.indptr) > 0, np.arange(len(self)), -1)
        questions = np.column_stack([carts, self.customers, self.levels])
        _, firsts, places = np.unique(questions, axis=0, return_index=True, return_inverse=True)
        return self.select(firsts), places

    def in_situation(self, situation: Situation, past: Log) -> "Cases":
        """The cases as they are in that situation, less those in which nothing is left to go by."""
        cases = self
        if situation == "one_item":
            cases = self._with_one_item(past)
        elif situation == "customer_alone":
            cases = replace(self, carts=nothing(*self.carts.shape))
        if situation in ("anonymous_cart", "one_item"):
            cases = replace(cases, customers=np.full_like(self.customers, -1))
        return cases.select((np.diff(cases.carts.indptr) > 0) | (cases.customers >= 0))

    def _with_one_item(self, past: Log) -> Self:
        """The viewed item is one of the cart or, where orders hold a single item, the customer's favourite."""
        sizes, history = np.diff(self.carts.indptr), self.of_customers(past.history)
        viewed = np.where(np.diff(history.indptr) > 0, history.argmax(axis=1), self.hidden)
        filled = np.flatnonzero(sizes)
        viewed[filled] = self.carts.indices[self.carts.indptr[filled] + filled % sizes[filled]]
        return replace(self, carts=one_per_row(np.where(viewed != self.hidden, viewed, -1), past.item_count))


def draw_situations(
    later: Log, past: Log, wanted: Mapping[Situation, int], rng: np.random.Generator
) -> dict[Situation, Cases]:
    """Up to so many cases in each situation, all from one draw."""
    cases = _draw_cases(later, past, max(wanted.values()), rng)
    return {name: cases.in_situation(name, past).select(slice(count)) for name, count in wanted.items()}


def _draw_cases(later: Log, past: Log, wanted: int, rng: np.random.Generator) -> Cases:
    """About `wanted` cases. Each order gives equally many and each person only a few orders, so none dominates."""
    starts, items = later.orders.indptr, later.orders.indices
    filled = rng.permutation(np.flatnonzero(np.diff(starts)))
    filled = filled[np.argsort(later.people[filled], kind="stable")]
    buyers = later.people[filled]
    filled = filled[np.arange(len(filled)) - np.searchsorted(buyers, buyers) < MAX_ORDERS_PER_PERSON]
    each = min(-(-wanted // max(len(filled), 1)), MAX_HIDDEN_PER_ORDER)
    orders = rng.permutation(np.tile(filled, each))[:wanted]
    drawn = [hide_one(items[starts[order] : starts[order + 1]], rng) for order in orders]
    carts = [rest[:MAX_SEEDS] for _, rest in drawn]
    ends, in_carts = np.cumsum([0, *map(len, carts)], dtype=np.int32), np.concatenate([items[:0], *carts])
    customers = later.customers[orders]
    known = np.append(np.diff(past.times.indptr) > 0, False)
    return Cases(
        hidden=np.array([hidden for hidden, _ in drawn], np.int32),
        carts=sparse.csr_array((np.ones(len(in_carts), np.float32), in_carts, ends), (len(drawn), past.item_count)),
        customers=np.where(known[customers], customers, -1),
        levels=later.levels[orders],
        people=later.people[orders],
    )
