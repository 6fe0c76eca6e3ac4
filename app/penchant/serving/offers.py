"""Fills a list of offers from a chain of sources, through one last filter.

Sources yield their best first and filter nothing. The list reads on until it is full, so whatever is turned away is
made up for by the next best, on every path alike. Category and price rules may turn away nearly everything, so past
the first few candidates a source is given a sieve, by which it skips such items in bulk.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, groupby, islice

from penchant.domain.decisions import DecisionRequest, Propensity, ShownOffer
from penchant.domain.placements import BEST_SELLERS, OfferRules
from penchant.serving.caps import used_up
from penchant.serving.catalogue import Catalogue, Listing
from penchant.serving.facts import Visitor
from penchant.serving.profiles import TRAINED
from penchant.serving.ranges import Range
from penchant.serving.snapshot import Snapshot
from penchant_models.offers import Offer, Shopper, Sieve
from penchant_models.values import fold

DEFAULT_LIMIT = 5
PINNED = "pinned"
MAX_CANDIDATES = 20_000
"""How far down one source's ranking the filter looks."""
UNSIEVED_CANDIDATES = 40
BOOSTED_CANDIDATES = 50
"""How many of a source's best a margin boost may reorder."""
SECONDS_PER_DAY = 86_400
_REPEAT = "already offered"


class OfferList:
    """The offers of one decision. `turned_away` says why each candidate that was looked at is not among them."""

    def __init__(
        self, snapshot: Snapshot, catalogue: Catalogue, rules: OfferRules, request: DecisionRequest, visitor: Visitor
    ) -> None:
        self._snapshot, self._catalogue, self._rules, self._visitor = snapshot, catalogue, rules, visitor
        self._limit = DEFAULT_LIMIT if request.limit is None else request.limit
        self._viewing = request.viewing and fold(request.viewing)
        self._purchases, self._sensitive = visitor.purchases, catalogue.sensitive
        self._barred = self._barred_items(request.exclude)
        self._range = Range.of(rules)
        self._sieve: Sieve | None = None
        self.offers: list[ShownOffer] = []
        self.turned_away: dict[str, str] = {}

    def fill(self, propensities: Mapping[str, Propensity]) -> None:
        if not self._limit:
            return
        for source, ranking in self._rankings(propensities):
            eligible = self._eligible(source, ranking)
            for offer, listing in (
                self._boosted(eligible) if self._rules.margin_boost and source != PINNED else eligible
            ):
                self._add(source, offer, listing)
                if len(self.offers) == self._limit:
                    return

    def _barred_items(self, exclude: Iterable[str]) -> dict[str, str]:
        visitor, rules = self._visitor, self._rules
        barred = dict.fromkeys(visitor.session.cart, "in the cart")
        if exclude:
            barred |= dict.fromkeys(map(fold, exclude), "excluded by the request")
        if self._viewing:
            barred[self._viewing] = "on the page"
        if rules.no_repeat_days:
            start = visitor.now - rules.no_repeat_days * SECONDS_PER_DAY
            bought = chain(self._purchases, visitor.profile.earlier(TRAINED) if visitor.profile else ())
            barred |= {item: "bought of late" for at, item in bought if at > start}
        if rules.cap:
            barred |= dict.fromkeys(used_up(visitor.offered, rules.cap, visitor.now), "offered too often")
        return barred

    def _rankings(self, propensities: Mapping[str, Propensity]) -> Iterator[tuple[str, Iterable[Offer]]]:
        """Each source in turn. One that is not live is passed over, so a list falls back rather than fails."""
        sources, items = self._snapshot.offer_sources, self._snapshot.propensities.items
        if self._rules.pinned:
            yield PINNED, [Offer(item, 1.0) for item in self._rules.pinned]
        for by_probability, names in groupby(
            self._rules.sources or (*sources, *items, BEST_SELLERS), items.__contains__
        ):
            if by_probability:
                yield from self._by_probability(names, propensities)
                continue
            for name in names:
                if name in sources:
                    yield name, self._ask(sources[name].offers, name)
                elif name == BEST_SELLERS:
                    yield from ((name, self._ask(source.best_sellers, model)) for model, source in sources.items())

    def _ask(self, ranking: Callable[[Shopper], Iterator[Offer]], name: str) -> Iterator[Offer]:
        shopper = self._shopper(name)
        return self._sieved(ranking, shopper, self._range) if self._range else ranking(shopper)

    def _sieved(self, ranking: Callable[[Shopper], Iterator[Offer]], shopper: Shopper, by: Range) -> Iterator[Offer]:
        """Most rules are met among the very best, which also show a preview what was turned away."""
        if self._sieve is None:
            best = ranking(shopper)
            yield from islice(best, UNSIEVED_CANDIDATES)
            if next(best, None) is None:
                return
            self._sieve = by.sieve(self._catalogue)
        yield from ranking(replace(shopper, sieve=self._sieve))

    def _by_probability(
        self, names: Iterable[str], propensities: Mapping[str, Propensity]
    ) -> list[tuple[str, list[Offer]]]:
        """Propensity models that stand together in a chain are one source, with an item each."""
        items = self._snapshot.propensities.items
        offers = {
            name: Offer(items[name], propensities[name]["score"], _in_favour(propensities[name])) for name in names
        }
        return [(name, [offers[name]]) for name in sorted(offers, key=lambda name: -self._boost(offers[name]))]

    def _shopper(self, name: str) -> Shopper:
        """The visitor as a source may see them: without the sensitive items, so that no offer can reveal one."""
        visitor, sensitive, model = self._visitor, self._sensitive, self._snapshot.models[name]
        return Shopper(
            [item for item in visitor.session.cart if item not in sensitive],
            None if self._viewing in sensitive else self._viewing,
            [item for item in visitor.session.views if item != self._viewing and item not in sensitive],
            [
                (item, max(visitor.now - at, 0) / SECONDS_PER_DAY)
                for at, item in self._purchases
                if item not in sensitive
            ],
            visitor.features,
            visitor.profile.of_model(model.tag) if visitor.profile else None,
            visitor.now / SECONDS_PER_DAY,
            model.version.trained_at.timestamp() / SECONDS_PER_DAY,
            sensitive,
        )

    def _eligible(self, source: str, ranking: Iterable[Offer]) -> Iterator[tuple[Offer, Listing]]:
        """The last filter. A marketer who pins an item has overruled their own category and price rules."""
        for offer in islice(ranking, MAX_CANDIDATES):
            item = fold(offer.item)
            listing = self._catalogue.listing(item)
            reason = self._barred.get(item) or _unavailable(listing)
            if not reason and self._range and source != PINNED:
                reason = self._range.objection(listing)
            if not reason:
                self._barred[item] = _REPEAT
                yield offer, listing
            elif reason != _REPEAT:
                self.turned_away[offer.item] = reason

    def _boosted(self, eligible: Iterator[tuple[Offer, Listing]]) -> list[tuple[Offer, Listing]]:
        best = islice(eligible, max(BOOSTED_CANDIDATES, self._limit))
        boosted = [(offer._replace(score=self._boost(offer)), listing) for offer, listing in best]
        return sorted(boosted, key=lambda candidate: -candidate[0].score)

    def _boost(self, offer: Offer) -> float:
        margin = self._catalogue.listing(fold(offer.item)).margin or 0
        return offer.score + abs(offer.score) * self._rules.margin_boost * margin

    def _add(self, source: str, offer: Offer, listing: Listing) -> None:
        shown: ShownOffer = {
            "item": listing.item or offer.item,
            "score": float(offer.score),
            "source": source,
            "because": self._causes_to_show(offer),
        }
        if listing.name:
            shown["name"] = listing.name
        if listing.category:
            shown["category"] = listing.category
        if listing.price is not None:
            shown["price"] = listing.price
        if listing.url:
            shown["url"] = listing.url
        if listing.image:
            shown["image"] = listing.image
        self.offers.append(shown)

    def _causes_to_show(self, offer: Offer) -> list[str]:
        """A browser is told only the causes that lie in its own session."""
        visitor = self._visitor
        if visitor.trusted or visitor.profile is None:
            return list(offer.because)
        own = {*visitor.session.cart, *visitor.session.views, *visitor.session.features}
        return [cause for cause in offer.because if fold(cause) in own or fold(cause.partition("=")[0]) in own]


def _unavailable(listing: Listing) -> str | None:
    if listing.hidden:
        return "hidden"
    return "out of stock" if listing.stock is not None and listing.stock <= 0 else None


def _in_favour(propensity: Propensity) -> tuple[str, ...]:
    """The heaviest reason, if it speaks for buying."""
    reasons = propensity["reasons"][:1]
    causes = (f"{r['feature']}={r['value']}" for r in reasons if r["contribution"] > 0 and r["value"] is not None)
    return tuple(cause.removesuffix(".0") for cause in causes)
