"""What every source of offers is asked, and what it answers."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple, Protocol, runtime_checkable
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from penchant_models.values import Value, fold

ITEMS_A_STEP = 500


@dataclass(frozen=True, eq=False)
class ItemCodes:
    """How a source numbers its items: each folded id's code, and how many codes there are."""

    by_id: Mapping[str, int]
    size: int


class Sieve:
    """Says which folded ids are worth offering at all. Each source's items are asked about once."""

    def __init__(self, passes: Callable[[str], bool]) -> None:
        self._passes = passes
        self._flags = WeakKeyDictionary[ItemCodes, NDArray[np.bool_]]()

    def flags(self, codes: ItemCodes) -> NDArray[np.bool_]:
        """For each of a source's codes, whether its item may pass."""
        if codes not in self._flags:
            for _ in self.prepare(codes):
                pass
        return self._flags[codes]

    def prepare(self, codes: ItemCodes) -> Iterator[None]:
        """Asks about a source's items in short steps. Those that have not been reached may pass."""
        if codes in self._flags:
            return
        self._flags[codes] = flags = np.ones(codes.size, np.bool_)
        for place, (item, code) in enumerate(codes.by_id.items(), 1):
            flags[code] = self._passes(item)
            if place % ITEMS_A_STEP == 0:
                yield

    def ask_again(self, changed: Collection[str]) -> None:
        for codes, flags in self._flags.items():
            for item in filter(codes.by_id.__contains__, changed):
                flags[codes.by_id[item]] = self._passes(item)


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
    """A source may skip the items that fail it. One that does has `item_codes`, to be sieved before it goes live."""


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


def with_best_sellers(source: OfferSource, shopper: Shopper) -> Iterator[Offer]:
    yield from source.offers(shopper)
    yield from source.best_sellers(shopper)


def first_offers(offers: Iterable[Offer], cart: Collection[str], limit: int) -> list[Offer]:
    """The first `limit` offers of distinct items that are not among the cart's folded ids."""
    shown: dict[str, Offer] = {}
    for offer in offers if limit > 0 else ():
        if (item := fold(offer.item)) not in cart:
            shown.setdefault(item, offer)
        if len(shown) == limit:
            break
    return list(shown.values())
