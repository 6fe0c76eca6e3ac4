"""Held-out orders as questions with known answers: one item is hidden, and a method is asked for it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from penchant_models.hidden_item import part_way
from penchant_models.links import MAX_SEEDS
from penchant_models.matrices import nothing, one_per_row
from penchant_models.offers import Novelty
from penchant_models.recommend.log import Log
from penchant_models.recommend.report import Situation

MAX_ORDERS_PER_PERSON = 8
MAX_HIDDEN_PER_ORDER = 10


@dataclass(frozen=True)
class Cases:
    """Row `c` of every array describes case `c`. Cases are in random order."""

    hidden: NDArray[np.int32]
    carts: sparse.csr_array
    orders: sparse.csr_array
    """The whole order, of which the cart is a part."""
    customers: NDArray[np.int32]
    """-1 for one whom the past does not know."""
    levels: NDArray[np.int32]
    people: NDArray[np.int64]
    novelty: Novelty = "any"
    """Which items may be offered."""

    def __len__(self) -> int:
        return len(self.hidden)

    def select(self, chosen: NDArray[Any] | slice) -> Self:
        return replace(self, **{name: part[chosen] for name, part in vars(self).items() if name != "novelty"})

    def rests(self) -> list[NDArray[np.int32]]:
        """Each case's items that are in its order and not yet in its cart."""
        rest = (self.orders > self.carts).tocsr()
        return [rest.indices[start:end] for start, end in pairwise(rest.indptr.tolist())]

    def found_share(self, offered: NDArray[np.int32]) -> float:
        """The mean share of each order's rest that was offered."""
        pairs = zip(offered.tolist(), self.rests(), strict=True)
        return sum(len({*items}.intersection(rest.tolist())) / len(rest) for items, rest in pairs) / max(len(self), 1)

    def of_customers(self, matrix: sparse.csr_array) -> sparse.csr_array:
        """Cases × items, from customers × items."""
        return one_per_row(self.customers, matrix.shape[0]) @ matrix

    def distinct(self) -> tuple[Self, NDArray[np.intp]]:
        """The different questions, and each case's place among them. A customer without a cart asks only one."""
        carts = np.where(np.diff(self.carts.indptr) > 0, np.arange(len(self)), -1)
        questions = np.column_stack([carts, self.customers, self.levels])
        _, firsts, places = np.unique(questions, axis=0, return_index=True, return_inverse=True)
        return self.select(firsts), places

    def in_situation(self, situation: Situation, past: Log) -> Self:
        """The cases as they are in that situation, less those in which nothing is left to go by."""
        cases = self
        if situation == "one_item":
            cases = self._with_one_item(past)
        elif situation == "customer_alone":
            cases = replace(self, carts=nothing(*self.carts.shape))
        elif situation in ("repeat", "new"):
            cases = self.of_novelty(situation, past) if past.repeats else self.select(slice(0))
        if situation in ("anonymous_cart", "one_item"):
            cases = replace(cases, customers=np.full_like(self.customers, -1))
        return cases.select((np.diff(cases.carts.indptr) > 0) | (cases.customers >= 0))

    def of_novelty(self, novelty: Literal["repeat", "new"], past: Log) -> Self:
        """The known customers' cases whose hidden item is of that kind, in which only such items are offered."""
        is_repeat = (self.of_customers(past.seen) * one_per_row(self.hidden, past.item_count)).sum(axis=1) > 0
        return replace(self, novelty=novelty).select((self.customers >= 0) & (is_repeat == (novelty == "repeat")))

    def _with_one_item(self, past: Log) -> Self:
        """A product page shows one item of the order, and is asked for another.

        An order of one item has no other. Only where nearly all are such does the customer's favourite stand in.
        """
        sizes, viewed = np.diff(self.carts.indptr), self.hidden.copy()
        if past.by_customer:
            history = self.of_customers(past.history)
            viewed = np.where(np.diff(history.indptr) > 0, history.argmax(axis=1), viewed)
        filled = np.flatnonzero(sizes)
        viewed[filled] = self.carts.indices[self.carts.indptr[filled] + filled % sizes[filled]]
        return replace(self, carts=one_per_row(np.where(viewed != self.hidden, viewed, -1), past.item_count))


def draw_situations(
    later: Log, past: Log, wanted: Mapping[Situation, int], rng: np.random.Generator
) -> dict[Situation, Cases]:
    """Up to so many cases in each situation, all from one draw."""
    cases = _draw_cases(later, past, max(wanted.values()), rng)
    return {name: cases.in_situation(name, past).select(slice(count)) for name, count in wanted.items()}


def draw_moments(later: Log, past: Log, wanted: int, rng: np.random.Generator) -> Cases:
    """Visits on arrival, at their first item, and part of the way on. Unlike the others, they may buy nothing more.

    A third of those with a cart have not signed in.
    """
    chosen = rng.permutation(np.flatnonzero(np.diff(later.orders.indptr)))
    orders, carts = np.resize(np.repeat(chosen, 3), min(wanted, 6 * len(chosen))), []
    for step, items in enumerate(_items_of(later, orders)):
        cart, _ = part_way(items, rng, least=min(2, len(items)))
        carts.append(cart[: (0, 1, MAX_SEEDS if len(cart) > 1 else 0)[step % 3]].tolist())
    cases = _cases(later, past, orders, np.zeros(len(orders), np.int32), carts)
    has_cart = np.diff(cases.carts.indptr) > 0
    cases = replace(cases, customers=np.where(has_cart & (rng.random(len(cases)) < 1 / 3), -1, cases.customers))
    return cases.select(has_cart | ((cases.customers >= 0) & (np.arange(len(cases)) % 3 == 0)))


def _draw_cases(later: Log, past: Log, wanted: int, rng: np.random.Generator) -> Cases:
    """About `wanted` cases. Each order gives equally many and each person only a few orders, so none dominates."""
    filled = rng.permutation(np.flatnonzero(np.diff(later.orders.indptr)))
    filled = filled[np.argsort(later.people[filled], kind="stable")]
    buyers = later.people[filled]
    filled = filled[np.arange(len(filled)) - np.searchsorted(buyers, buyers) < MAX_ORDERS_PER_PERSON]
    typical_size = later.orders.nnz / max(np.count_nonzero(np.diff(later.orders.indptr)), 1)
    each = min(-(-wanted // max(len(filled), 1)), math.ceil(typical_size), MAX_HIDDEN_PER_ORDER)
    turns, places = np.divmod(rng.permutation(each * len(filled))[:wanted], max(len(filled), 1))
    used, among_used = np.unique(filled[places], return_inverse=True)
    shuffled = [rng.permutation(items).tolist() for items in _items_of(later, used)]
    hidden, carts = [], []
    for turn, place in zip(turns.tolist(), among_used.tolist(), strict=True):  # an order's items are hidden in turn
        items = shuffled[place].copy()
        hidden.append(items.pop(turn % len(items)))
        carts.append(items[:MAX_SEEDS])
    return _cases(later, past, filled[places], np.array(hidden, np.int32), carts)


def _items_of(log: Log, orders: NDArray[np.intp]) -> list[NDArray[np.int32]]:
    starts, items = log.orders.indptr, log.orders.indices
    return [items[starts[order] : starts[order + 1]] for order in orders]


def _cases(later: Log, past: Log, orders: NDArray[np.intp], hidden: NDArray[np.int32], carts: list[list[int]]) -> Cases:
    ends, in_carts = np.cumsum([0, *map(len, carts)], dtype=np.int32), np.fromiter(chain(*carts), np.int32)
    customers = later.customers[orders]
    known = np.append(np.diff(past.times.indptr) > 0, False)
    return Cases(
        hidden=hidden,
        carts=sparse.csr_array((np.ones(len(in_carts), np.float32), in_carts, ends), (len(carts), past.item_count)),
        orders=later.orders[orders],
        customers=np.where(known[customers], customers, -1),
        levels=later.levels[orders],
        people=later.people[orders],
    )
