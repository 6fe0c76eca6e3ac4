"""What every source of offers is asked, and what it answers."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any, Generic, Literal, NamedTuple, Protocol, TypeAlias, TypeVar, runtime_checkable
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from penchant_models.values import Value, fold

ITEMS_A_STEP = 500
Novelty: TypeAlias = Literal["any", "repeat", "new", "mix"]
"""Items that the customer has bought before, those that are new to them, or the two in turn."""
Cell = TypeVar("Cell", bound=np.generic)


@dataclass(frozen=True, eq=False)
class ItemCodes:
    """How a source numbers its items: each folded id's code, and how many codes there are."""

    by_id: Mapping[str, int]
    size: int


class ItemTable(Generic[Cell]):
    """A value for each of a source's items, by code. Each folded id is asked about once, and again when it changes."""

    def __init__(self, ask: Callable[[str], float], dtype: type[Cell]) -> None:
        self._ask, self._dtype = ask, dtype
        self._tables = WeakKeyDictionary[ItemCodes, NDArray[Cell]]()
        self.revision = 0
        """Rises when a value changes."""

    def of(self, codes: ItemCodes) -> NDArray[Cell]:
        if codes not in self._tables:
            for _ in self.prepare(codes):
                pass
        return self._tables[codes]

    def prepare(self, codes: ItemCodes) -> Iterator[None]:
        """Asks about a source's items in short steps. Those that have not been reached have 1, or True."""
        if codes in self._tables:
            return
        self._tables[codes] = table = np.ones(codes.size, self._dtype)
        for place, (item, code) in enumerate(codes.by_id.items(), 1):
            table[code] = self._ask(item)
            if place % ITEMS_A_STEP == 0:
                yield
        self.revision += 1

    def ask_again(self, changed: Collection[str]) -> None:
        for codes, table in self._tables.items():
            for item in filter(codes.by_id.__contains__, changed):
                if table[codes.by_id[item]] != (value := self._ask(item)):
                    table[codes.by_id[item]] = value
                    self.revision += 1


class Sieve(Protocol):
    """Says which items are worth offering at all."""

    def flags(self, codes: ItemCodes) -> NDArray[np.bool_]:
        """For each of a source's codes, whether its item may pass."""


class Worth(ItemTable[np.float64]):
    """Says what one sale of each folded id earns."""

    def __init__(self, earns: Callable[[str], float]) -> None:
        super().__init__(earns, np.float64)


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
    worth: Worth | None = None
    """With it, the best offer is the one whose chance × worth is highest."""
    novelty: Novelty = "any"
    """A source that knows what the customer has bought may skip the other kind, or give the two in turn."""
    scored: tuple[ItemCodes, NDArray[Any]] | None = None
    """The codes of the items that `order` was given."""

    def order(self, item_codes: ItemCodes, codes: NDArray[Any], chances: NDArray[Any]) -> NDArray[np.intp]:
        """The places of those of a source's candidates that have a chance and pass the sieve, best first."""
        self.scored, kept = (item_codes, codes), chances > 0
        if self.sieve:
            kept &= self.sieve.flags(item_codes).take(codes)
        places = kept.nonzero()[0]
        values = chances * self.worth.of(item_codes).take(codes) if self.worth else chances
        return places.take((-values.take(places)).argsort(kind="stable"))

    def was_scored(self, item: str) -> bool:
        """Whether the source that was asked has an opinion of this folded id."""
        return self.scored is not None and self.scored[0].by_id.get(item, -1) in self.scored[1]


class Offer(NamedTuple):
    item: str
    score: float
    """The chance that the shopper adds the item to this order."""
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
