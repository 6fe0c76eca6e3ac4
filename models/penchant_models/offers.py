"""What every source of offers is asked, and what it answers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple, Protocol, runtime_checkable

from penchant_models.values import Value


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


class Offer(NamedTuple):
    item: str
    score: float
    because: tuple[str, ...] = ()
    """The items, or `feature=value` conditions, that caused the offer."""


@runtime_checkable
class OfferSource(Protocol):
    """Both methods yield best first and lazily, and filter nothing: the caller reads on until its list is full."""

    def offers(self, shopper: Shopper) -> Iterator[Offer]:
        """What suits this shopper. Empty when nothing about them is known to the model."""

    def best_sellers(self, shopper: Shopper) -> Iterator[Offer]:
        """What sold most of late, to fill a list up with."""
