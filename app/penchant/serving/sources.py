"""Asks an experience's sources for their offers to one visitor."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import groupby, islice, repeat

from penchant.domain.decisions import DecisionRequest, Propensity
from penchant.domain.placements import BEST_SELLERS, OfferRules
from penchant.domain.versions import CALIBRATED
from penchant.serving.catalogue import Catalogue
from penchant.serving.facts import Visitor
from penchant.serving.last_filter import SECONDS_PER_DAY
from penchant.serving.newcomers import Newcomers
from penchant.serving.ranking import Candidate, Earning, Ranking
from penchant.serving.sieves import ListSieve
from penchant.serving.snapshot import Snapshot
from penchant_models.offers import Offer, OfferSource, Shopper
from penchant_models.values import fold

MAX_CANDIDATES = 20_000
"""How far down one source's ranking the filter looks."""
UNSIEVED_CANDIDATES = 40


class Sources:
    def __init__(
        self,
        snapshot: Snapshot,
        rules: OfferRules,
        request: DecisionRequest,
        visitor: Visitor,
        catalogue: Catalogue,
        sieve: ListSieve | None,
        earning: Earning | None,
    ) -> None:
        self._snapshot, self._rules, self._visitor = snapshot, rules, visitor
        self._viewing = request.viewing and fold(request.viewing)
        self._sensitive, self._newcomers, self._sieve = catalogue.sensitive, catalogue.newcomers, sieve
        self._earning, self._worth = earning, earning.sieve(catalogue) if earning else None

    def rankings(self, propensities: Mapping[str, Propensity]) -> Iterator[Ranking]:
        """Each source in turn. One that is not live is passed over, so a list falls back rather than fails."""
        sources, items = self._snapshot.offer_sources, self._snapshot.propensities.items
        for by_probability, names in groupby(
            self._rules.sources or (*sources, *items, BEST_SELLERS), items.__contains__
        ):
            if by_probability:
                yield Ranking(iter(self._by_probability(names, propensities)))
                continue
            for name in names:
                if name in sources:
                    yield self._ask(name, self._with_newcomers(sources[name]), name)
                elif name == BEST_SELLERS and self._rules.novelty != "repeat":
                    yield from self._best_sellers()

    def _best_sellers(self) -> Iterator[Ranking]:
        """Each model's best-sellers. Under `rank_by`, calibrated models that the experience names go first."""
        sources, named = self._snapshot.offer_sources, self._rules.sources if self._rules.rank_by else ()
        models = self._snapshot.models
        for model in sorted(sources, key=lambda name: name not in named or models[name].version.format < CALIBRATED):
            live = self._snapshot.live_best_sellers.get(model)
            yield self._ask(BEST_SELLERS, live.offers if live else sources[model].best_sellers, model)

    def _with_newcomers(self, source: OfferSource) -> Callable[[Shopper], Iterator[Offer]]:
        newcomers: Newcomers | None = self._newcomers.get(source)
        if not newcomers:
            return source.offers
        return partial(newcomers.offers, source.offers, self._earning.of if self._earning else None)

    def _ask(self, source: str, ranking: Callable[[Shopper], Iterator[Offer]], model: str) -> Ranking:
        shopper = self._shopper(model)
        if self._sieve and self._sieve.narrows:
            ranking = partial(_asked_anew, ranking, self._sieve)
        offers = self._unsieved_first(ranking, shopper) if self._sieve and self._visitor.previewed else ranking(shopper)
        return Ranking(zip(repeat(source, MAX_CANDIDATES), offers, strict=False), shopper)

    def _unsieved_first(self, ranking: Callable[[Shopper], Iterator[Offer]], shopper: Shopper) -> Iterator[Offer]:
        """Lets the very best reach the last filter, so that a preview can say why they were turned away."""
        shopper.sieve = None
        yield from islice(ranking(shopper), UNSIEVED_CANDIDATES)
        shopper.sieve = self._sieve
        yield from ranking(shopper)

    def _by_probability(self, names: Iterable[str], propensities: Mapping[str, Propensity]) -> list[Candidate]:
        """Propensity models that stand together in a chain are one source, with an item each."""
        items = self._snapshot.propensities.items
        offers = [
            (name, Offer(items[name], propensities[name]["score"], _in_favour(propensities[name]))) for name in names
        ]
        return sorted(offers, key=lambda candidate: -candidate[1].score)

    def _shopper(self, name: str) -> Shopper:
        """The visitor as a source may see them: without the sensitive items, so that no offer can reveal one."""
        visitor, sensitive, model = self._visitor, self._sensitive, self._snapshot.models[name]
        return Shopper(
            [item for item in visitor.session.cart if item not in sensitive],
            None if self._viewing in sensitive else self._viewing,
            [item for item in visitor.session.views if item != self._viewing and item not in sensitive],
            [
                (item, max(visitor.now - at, 0) / SECONDS_PER_DAY)
                for at, item in visitor.purchases
                if item not in sensitive
            ],
            visitor.features,
            visitor.profile.of_model(model.tag) if visitor.profile else None,
            visitor.now / SECONDS_PER_DAY,
            model.version.trained_at.timestamp() / SECONDS_PER_DAY,
            sensitive,
            sieve=self._sieve,
            worth=self._worth,
            novelty=self._rules.novelty,
        )


def _asked_anew(ranking: Callable[[Shopper], Iterator[Offer]], sieve: ListSieve, shopper: Shopper) -> Iterator[Offer]:
    """Starts again whenever the sieve has come to hold back further categories."""
    full = None
    while full is not sieve.full_categories:
        full = sieve.full_categories
        for offer in ranking(shopper):
            yield offer
            if full is not sieve.full_categories:
                break


def _in_favour(propensity: Propensity) -> tuple[str, ...]:
    """The heaviest reason, if it speaks for buying."""
    reasons = propensity["reasons"][:1]
    causes = (f"{r['feature']}={r['value']}" for r in reasons if r["contribution"] > 0 and r["value"] is not None)
    return tuple(cause.removesuffix(".0") for cause in causes)
