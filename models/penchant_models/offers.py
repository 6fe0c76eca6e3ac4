"""What every source of offers is asked, and what it answers."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from penchant_models.values import Value


class Sieve:
    """Says which folded ids are worth offering at all. Each source's items are asked about once."""

    def __init__(self, passes: Callable[[str], bool]) -> None:
        self._passes = passes
        self._known: dict[int, tuple[Mapping[str, int], NDArray[np.bool_]]] = {}

    def flags(self, codes: Mapping[str, int], size: int) -> NDArray[np.bool_]:
        """For each of a source's `size` codes. `codes` must be the same object each time."""
        if id(codes) not in self._known:
            flags = np.zeros(size, np.bool_)
            flags[list(codes.values())] = list(map(self._passes, codes))
            self._known[id(codes)] = codes, flags
        return self._known[id(codes)][1]

    def ask_again(self, changed: Collection[str]) -> None:
        for codes, flags in self._known.values():
            for item in filter(codes.__contains__, changed):
                flags[codes[item]] = self._passes(item)


@dataclass(slots=True)
class Shopper:
    """What is known of a visitor. Items are folded ids (`values.fold`); lists run from oldest to newest."""

    cart: Sequence[str] = ()
    viewing: str | None = None
    views: Sequence[str] = ()
    purchases: Sequence[tuple[str, float]] = ()
    """(item, age in days) for the purchases that were reported as events."""
    features: Mapping[str, Value] = field(default_factory=dict)
    profile: str | None = None
    """What the version being asked stored for this customer when it was trained."""
    today: float | None = None
    """The moment from which ages count, in days since 1970."""
    trained_on: float = inf
    """When the version being asked was trained, in days since 1970."""
    sensitive: frozenset[str] = frozenset()
    """Items that must cause no offer. The lists above lack them already, but `profile` may be older than the mark."""
    sieve: Sieve | None = None
    """A source may skip the items that fail it."""


class Offer(NamedTuple):
    item: str
    score: float
    because: tuple[str, ...] = ()
    """The items, or `feature=value` conditions, that caused the offer."""


@runtime_checkable
class OfferSource(Protocol):
    """Both methods yield best first and lazily, and need filter nothing: the caller reads on until its list is full."""

    def offers(self, shopper: Shopper) -> Iterator[Offer]:
        """What suits this shopper. Empty when nothing about them is known to the model."""

    def best_sellers(self, shopper: Shopper) -> Iterator[Offer]:
        """What sold most of late, to fill a list up with."""
