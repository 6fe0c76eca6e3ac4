"""Fills a list of offers: `sources` give chances, `ranking` orders them, and `last_filter` has the last word.

Sources yield their best first and filter nothing. The list reads on until it is full, so whatever is turned away is
made up for by the next best, on every path alike.
"""

from collections.abc import Iterator, Mapping

from penchant.domain.decisions import DecisionRequest, Propensity, ShownOffer
from penchant.domain.placements import OfferRules
from penchant.serving.catalogue import Catalogue
from penchant.serving.facts import Visitor
from penchant.serving.last_filter import LastFilter
from penchant.serving.ranking import Candidate, earning_of, in_one_list
from penchant.serving.shown import shown_offer
from penchant.serving.snapshot import Snapshot
from penchant.serving.sources import Sources
from penchant_models.offers import Offer

DEFAULT_LIMIT = 5
PINNED = "pinned"


class OfferList:
    """The offers of one decision. `turned_away` says why each candidate that was looked at is not among them."""

    def __init__(
        self, snapshot: Snapshot, catalogue: Catalogue, rules: OfferRules, request: DecisionRequest, visitor: Visitor
    ) -> None:
        self._catalogue, self._rules, self._visitor = catalogue, rules, visitor
        self._limit = DEFAULT_LIMIT if request.limit is None else request.limit
        self._filter, self._earning = LastFilter(catalogue, rules, request, visitor), earning_of(rules.rank_by)
        worth = self._earning.sieve(catalogue) if self._earning else None
        self._sources = Sources(snapshot, rules, request, visitor, catalogue.sensitive, self._filter.sieve(), worth)
        self.offers: list[ShownOffer] = []
        self.turned_away = self._filter.turned_away

    def fill(self, propensities: Mapping[str, Propensity]) -> None:
        for candidates in self._stages(propensities) if self._limit else ():
            for source, offer in candidates:
                if listing := self._filter.admit(offer.item, pinned=source == PINNED):
                    self.offers.append(shown_offer(source, offer, listing, self._visitor))
                    if len(self.offers) == self._limit:
                        return

    def _stages(self, propensities: Mapping[str, Propensity]) -> Iterator[Iterator[Candidate]]:
        """Runs of candidates, each of which is used up before the next is asked for."""
        if self._rules.pinned:
            yield ((PINNED, Offer(item, 1.0)) for item in self._rules.pinned)
        rankings = self._sources.rankings(propensities)
        if self._rules.rank_by:
            yield in_one_list(rankings, self._earning, self._catalogue)
        else:
            yield from (ranking.candidates for ranking in rankings)
