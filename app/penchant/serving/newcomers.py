"""Catalogue items that a model does not know yet. Each borrows from its twins: the known items that read most alike.

On its own page or in a cart, its best twin stands in for it. Elsewhere it is offered soon after a twin is.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from heapq import nlargest
from itertools import chain, islice
from typing import Protocol, runtime_checkable

from penchant.serving.catalogue import Catalogue, Listing, unpacked
from penchant_models.fees import reads_as_fee
from penchant_models.lookalikes import Description, Lookalikes
from penchant_models.offers import ItemCodes, Offer, Shopper
from penchant_models.values import fold

MAX_TWINS_AMONG = 100_000
"""Twins are looked for among so many of a model's items, the best-selling first."""
MAX_LAUNCHES = 1_000
"""Only so many newcomers, the last to be added, are offered."""
FEW_LAUNCHES = 20
"""A newcomer's chance falls once more than so many were added with it or since. Much of an import is dead stock."""
STOOD_IN_FOR = 3
"""How many of the newest items of the cart, and of the views, may be stood in for."""
LEADING_TWINS = 2
OFFERS_BETWEEN = 9
"""The fewest other offers between two newcomers, which so take no more than a tenth of a long list."""


@runtime_checkable
class Describing(Protocol):
    item_codes: ItemCodes

    def descriptions(self) -> Iterator[tuple[str, str]]:
        """Each item's id, with what the training data said of it; the best-selling first."""


def described(listing: Listing, otherwise: str = "") -> Description:
    values = {"category": listing.category, **(listing.attributes or {})}
    tags = (
        f"{name}={fold(one)}"
        for name, value in values.items()
        for one in (value if isinstance(value, list) else [value])
        if isinstance(one, str)
    )
    return Description(f"{listing.name or otherwise} {listing.category or ''}", tuple(tags))


class Newcomers:
    """The items that one source does not know. `read` runs in a thread, so it swaps whole what `offers` uses."""

    def __init__(self, source: Describing, catalogue: Catalogue) -> None:
        self._source, self._catalogue, self._known = source, catalogue, source.item_codes.by_id
        self._added: dict[str, int] = {}
        self._indexed: dict[str, int] = {}
        """The hash of each listing's words as they were indexed."""
        self._index: tuple[list[str], Lookalikes] | None = None
        self._launches: Collection[str] = ()
        self._followers: Mapping[str, tuple[float, str]] = {}
        """For a twin's folded id: the share of its chance that a newcomer gets, and that newcomer."""
        self.read(list(catalogue.packed))

    def __bool__(self) -> bool:
        return self._index is not None

    def read(self, changed: Iterable[str]) -> None:
        """Takes up the listings with these folded ids. A mere change of stock or price costs next to nothing."""
        packed, is_stale, has_news = self._catalogue.packed, self._index is None, False
        for item in changed:
            if item not in self._known:
                has_news |= item not in self._added or item in self._launches
                self._added[item] = unpacked(packed, item).added
            elif not is_stale and item in self._indexed:
                is_stale = self._indexed[item] != hash(described(unpacked(packed, item)))
        if self._added and is_stale:
            known = list(islice(self._source.descriptions(), MAX_TWINS_AMONG))
            listings = {fold(item): unpacked(packed, fold(item)) for item, _ in known}
            self._indexed = {item: hash(described(listing)) for item, listing in listings.items()}
            lookalikes = Lookalikes([described(listings[fold(item)], text) for item, text in known])
            self._index = [item for item, _ in known], lookalikes
        if self._added and (is_stale or has_news):
            self._followers = self._launched()

    def _launched(self) -> dict[str, tuple[float, str]]:
        as_new, count = {}, 0
        for added, together in sorted(Counter(self._added.values()).items(), reverse=True):
            as_new[added] = count = count + together
        self._launches = set(nlargest(MAX_LAUNCHES, self._added, lambda item: (self._added[item], item)))
        claims: list[tuple[float, str, str]] = []
        for item in self._launches:
            listing = unpacked(self._catalogue.packed, item)
            if not listing.is_available or reads_as_fee(item, listing.name or ""):
                continue
            trust = min(FEW_LAUNCHES / as_new[listing.added], 1)
            claims += [((trust * alike) ** 0.5, listing.item, fold(twin)) for twin, alike in self._twins(listing)]
        return _shared_out(sorted(claims))

    def _twins(self, listing: Listing) -> list[tuple[str, float]]:
        assert self._index
        items, lookalikes = self._index
        twins = ((items[place], likeness) for place, likeness in lookalikes.of(described(listing)))
        return [twin for twin in twins if fold(twin[0]) not in self._catalogue.sensitive]

    def offers(
        self, ask: Callable[[Shopper], Iterator[Offer]], worth: Callable[[Listing], float] | None, shopper: Shopper
    ) -> Iterator[Offer]:
        """The offers that `ask` gives, with newcomers in their places by chance, or by chance × `worth`."""
        viewed = shopper.viewing or ""
        newest = viewed, *shopper.cart[-STOOD_IN_FOR:], *shopper.views[-STOOD_IN_FOR:]
        twins = {item: self._twins(self._catalogue.listing(item)) for item in newest if item in self._added}
        offers = self._stood_in(ask, shopper, twins) if any(twins.values()) else ask(shopper)
        if (first := next(offers, None)) is None:
            return iter(())
        beside = [
            Offer(twin, first.score * likeness**0.5, (self._catalogue.listing(viewed).item,))
            for twin, likeness in twins.get(viewed, [])[:LEADING_TWINS]
        ]
        waiting = []
        if follower := self._followers.get(viewed):
            waiting.append(
                Offer(follower[1], first.score * follower[0], (self._catalogue.listing(viewed).item or viewed,))
            )

        def value(offer: Offer) -> float:
            return offer.score * worth(self._catalogue.listing(fold(offer.item))) if worth else offer.score

        return self._placed(chain([first], offers), beside, waiting, value)

    def _stood_in(
        self, ask: Callable[[Shopper], Iterator[Offer]], shopper: Shopper, twins: Mapping[str, list[tuple[str, float]]]
    ) -> Iterator[Offer]:
        """Asks with twins in the newcomers' places. The reasons name the newcomers, which the shopper has seen."""
        visit = shopper.viewing, shopper.cart, shopper.views
        stand_ins = {item: fold(own[0][0]) for item, own in twins.items() if own}
        seen = {shopper.viewing, *shopper.cart, *shopper.views}
        named = {twin: self._catalogue.listing(item).item for item, twin in stand_ins.items() if twin not in seen}
        shopper.viewing = stand_ins.get(shopper.viewing or "", shopper.viewing)
        shopper.cart, shopper.views = ([stand_ins.get(item, item) for item in items] for items in visit[1:])
        offers = ask(shopper)
        first = list(islice(offers, 1))
        shopper.viewing, shopper.cart, shopper.views = visit
        for offer in chain(first, offers):
            yield offer._replace(because=tuple(named.get(fold(cause), cause) for cause in offer.because))

    def _placed(
        self, offers: Iterator[Offer], beside: list[Offer], waiting: list[Offer], value: Callable[[Offer], float]
    ) -> Iterator[Offer]:
        """Merges in the twins `beside` a newcomer's page, and the newcomers that are `waiting` or whose twins pass."""
        followers, between = self._followers, OFFERS_BETWEEN
        beside.sort(key=value)
        for offer in offers:
            while beside and value(beside[-1]) >= value(offer):
                yield beside.pop()
            if waiting and value(best := max(waiting, key=value)) >= value(offer):
                waiting.remove(best)
                if between >= OFFERS_BETWEEN:
                    between = 0
                    yield best
            between += 1
            yield offer
            if follower := followers.get(fold(offer.item)):
                heir = Offer(follower[1], offer.score * follower[0], offer.because)
                waiting.append(heir._replace(score=heir.score * min(value(offer) / (value(heir) or 1), 1)))
        yield from reversed(beside)
        yield from sorted(waiting, key=value, reverse=True)[: between >= OFFERS_BETWEEN]


def _shared_out(claims: list[tuple[float, str, str]]) -> dict[str, tuple[float, str]]:
    """From (share, newcomer, twin), the weakest first: each twin goes to its strongest claim.

    Variants that are launched together claim the same twins. So a newcomer that is left without takes one from a
    newcomer that has several, if its claim is more than half as strong.
    """
    followers = {twin: (share, item) for share, item, twin in claims}
    held = Counter(item for _, item in followers.values())
    for share, item, twin in reversed(claims):
        strongest, holder = followers[twin]
        if not held[item] and held[holder] > 1 and 2 * share > strongest:
            followers[twin] = share, item
            held.update({item: 1, holder: -1})
    return followers


def welcome(sources: Mapping[str, object], catalogue: Catalogue) -> None:
    """Brings the catalogue's `newcomers` up to date with its changes and with these sources."""
    changed = [catalogue.unread.pop() for _ in range(len(catalogue.unread))]
    held, current = catalogue.newcomers, {}
    for source in sources.values():
        if source in held:
            current[source] = held[source]
            held[source].read(changed)
        elif isinstance(source, Describing):
            current[source] = Newcomers(source, catalogue)
    catalogue.newcomers = current
