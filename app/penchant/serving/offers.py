"""Fills a list of offers: `sources` give chances, `ranking` orders them, and `last_filter` has the last word.

Sources yield their best first and filter nothing. The list reads on until it is full, so whatever is turned away is
made up for by the next best, on every path alike.
"""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from penchant.domain.decisions import DecisionRequest, Propensity, ShownOffer
from penchant.domain.placements import OfferRules
from penchant.serving.catalogue import Catalogue, Listing
from penchant.serving.exploring import MOST_PLACES, RUNNERS_UP, Lot
from penchant.serving.facts import Visitor
from penchant.serving.last_filter import LastFilter
from penchant.serving.novelty import Repeats
from penchant.serving.ranking import NEXT_TO_NOTHING, Candidate, earning_of, in_one_list
from penchant.serving.shown import Names, shown_offer
from penchant.serving.snapshot import Snapshot
from penchant.serving.sources import Sources
from penchant_models.offers import Offer
from penchant_models.values import fold

DEFAULT_LIMIT = 5
PINNED, UNRANKED, HISTORY = "pinned", "candidates", "history"
UNTOUCHED = OfferRules().model_copy(update={"sources": ("",)})
"""No model has that name, so a page's candidates stay in its own order. It stands for an experience without offers."""


class Admitted(NamedTuple):
    source: str
    offer: Offer
    listing: Listing


class OfferList:
    """The offers of one decision. `turned_away` says why each candidate that was looked at is not among them."""

    def __init__(
        self,
        snapshot: Snapshot,
        catalogue: Catalogue,
        rules: OfferRules,
        request: DecisionRequest,
        visitor: Visitor,
        facts: Mapping[str, object] | None = None,
    ) -> None:
        """`facts` are what the experience's filter may refer to."""
        self._catalogue, self._rules, self._visitor = catalogue, rules, visitor
        self._snapshot, self._candidates = snapshot, request.candidates
        usual = DEFAULT_LIMIT if request.candidates is None else len(request.candidates)
        self._limit = usual if request.limit is None else request.limit
        self._repeats = None
        if rules.novelty != "any":
            self._repeats = Repeats(rules.novelty, self._limit, snapshot, visitor, catalogue.sensitive)
        self._filter = LastFilter(catalogue, rules, request, visitor, facts or {}, self._repeats)
        self._earning = earning_of(rules.rank_by)
        self._sources = Sources(snapshot, rules, request, visitor, catalogue, self._filter.sieve, self._earning)
        self.offers: list[ShownOffer] = []
        self.turned_away = self._filter.turned_away
        self.explored = False
        self.shown_chances: dict[int, float] = {}
        """By place in the list, the chance that the offer had of being shown, where that is under 1."""

    def fill(self, propensities: Mapping[str, Propensity], lot: Lot | None = None) -> None:
        names = Names(self._catalogue, self._snapshot.item_names)
        for candidates in self._stages(propensities) if self._limit else ():
            room = self._limit - len(self.offers)
            run = list(islice(self._admitted(candidates), room))
            if lot and run and run[0].source != PINNED:
                runners_up = islice(candidates, max(RUNNERS_UP, len(self._snapshot.propensities.items) - 1))
                run = self._by_lot(lot, run, self._admitted(runners_up))
            self.offers += [shown_offer(*admitted, self._visitor, names) for admitted in run]
            if len(run) == room:
                return

    def _admitted(self, candidates: Iterator[Candidate]) -> Iterator[Admitted]:
        admit = self._filter.admit
        for source, offer in candidates:
            if listing := admit(offer.item, pinned=source == PINNED):
                yield Admitted(source, offer, listing)

    def _by_lot(self, lot: Lot, run: list[Admitted], runners_up: Iterator[Admitted]) -> list[Admitted]:
        """Shuffles the end of one run with its runners-up, if the lot says so, and notes each offer's chance.

        Only offers of one standing trade places: those with a chance, and either known earnings or none.
        """
        if (standing := self._standing(run[-1])) is None:
            return run
        start = max(len(run) - MOST_PLACES, 0)
        while self._standing(run[start]) != standing:
            start += 1
        others = [admitted for admitted in runners_up if self._standing(admitted) == standing]
        earned, pool = run[start:], run[start:] + others
        shown = earned
        if lot.explores and len(pool) > 1:
            shown, self.explored = sorted(pool, key=lambda each: lot.place_of(each.offer.item))[: len(earned)], True
        if others:
            usual, rare = lot.chances(len(earned), len(pool))
            chances = [rare if each in others else usual for each in shown] if self.explored else [usual] * len(shown)
            self.shown_chances = dict(enumerate(chances, len(self.offers) + start))
        return run[:start] + shown

    def _standing(self, admitted: Admitted) -> bool | None:
        """Whether an offer is known to earn, where that matters. None if it is no good candidate."""
        earns = self._earning.of(admitted.listing) if self._earning else 1
        return earns > NEXT_TO_NOTHING if earns * admitted.offer.score > 0 else None

    def _stages(self, propensities: Mapping[str, Propensity]) -> Iterator[Iterator[Candidate]]:
        """Runs of candidates, each of which is used up before the next is asked for."""
        if self._rules.pinned:
            yield ((PINNED, Offer(item, 1.0)) for item in self._rules.pinned)
        rankings = self._sources.rankings(propensities)
        if self._rules.rank_by:
            yield in_one_list(rankings, self._earning, self._catalogue)
        else:
            yield from (ranking.candidates for ranking in rankings)
        if self._repeats and self._rules.novelty == "repeat":
            yield ((HISTORY, Offer(item, 0.0, (item,))) for item in self._repeats.latest_first())
        if self._candidates:
            yield self._unranked(self._candidates)

    def _unranked(self, candidates: list[str]) -> Iterator[Candidate]:
        """The candidates that no source offered keep the page's order, but those that no model knows come last."""
        rest = [item for item in candidates if not self._filter.has_seen(item)]
        if self._rules is not UNTOUCHED:
            tables = [
                codes.by_id
                for one in self._snapshot.offer_sources.values()
                if (codes := getattr(one, "item_codes", None))
            ]
            rest.sort(key=lambda item: not any(fold(item) in known for known in tables))
        return ((UNRANKED, Offer(item, 0.0)) for item in rest)
