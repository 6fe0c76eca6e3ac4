"""The one test of offers: an item is hidden from an order, and a source is shown the rest and asked for ten items."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from penchant_models.offers import Offer, Shopper, first_offers
from penchant_models.values import fold

TOP = 10


class Case(NamedTuple):
    shopper: Shopper
    hidden: str
    """The folded id of the item that was taken out of their cart."""


def hide_one(order: ArrayLike, random: np.random.Generator) -> tuple[Any, NDArray[Any]]:
    """One of an order's distinct items, drawn at random, and the others."""
    shuffled = random.permutation(order)
    return shuffled[0], shuffled[1:]


def part_way(order: ArrayLike, random: np.random.Generator, least: int = 1) -> tuple[NDArray[Any], NDArray[Any]]:
    """An order's cart at a random moment, with `least` items or more, and the rest, which may be empty.

    Chances are calibrated on these. Hiding one item would not do, since it promises that exactly one more is bought.
    """
    shuffled = random.permutation(order)
    size = random.integers(least, len(shuffled) + 1)
    return shuffled[:size], shuffled[size:]


def ndcg(offered: NDArray[Any], hidden: NDArray[Any]) -> NDArray[np.float64]:
    """Each case's 1 / log2(1 + the hidden item's rank), or 0 if it was not offered. `offered` is (cases, `TOP`)."""
    return np.asarray((offered == hidden[:, None]) @ (1 / np.log2(np.arange(TOP) + 2)))


def hits(offers: Callable[[Shopper], Iterable[Offer]], cases: Sequence[Case]) -> NDArray[np.bool_]:
    """Whether each case's hidden item is among its first offers."""
    offered = np.full((len(cases), TOP), None)
    for row, (shopper, _) in zip(offered, cases, strict=True):
        shown = first_offers(offers(shopper), shopper.cart, TOP)
        row[: len(shown)] = [fold(offer.item) for offer in shown]
    return ndcg(offered, np.array([case.hidden for case in cases], object)) > 0
