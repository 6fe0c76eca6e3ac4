"""One ranking of several sources' offers: by chance, or by the revenue or profit to be expected of each."""

from collections.abc import Callable, Iterable, Iterator
from heapq import merge
from itertools import chain, islice
from typing import NamedTuple, TypeAlias

from penchant.domain.placements import RankBy
from penchant.serving.catalogue import Catalogue, Listing, unpacked
from penchant_models.offers import Offer, Shopper, Worth
from penchant_models.values import fold

NEXT_TO_NOTHING = 1e-30
"""The worth of an item that is not known to earn. It comes after all that do, and by chance among its like."""
REORDERED_CANDIDATES = 200
"""How many are read of a source that does not order its own offers with `Shopper.order`."""

Candidate: TypeAlias = tuple[str, Offer]
"""An offer, after the name of its source."""


class Ranking(NamedTuple):
    """One source's candidates, best first. It is not asked for them until they are read."""

    candidates: Iterator[Candidate]
    shopper: Shopper | None = None
    """What the source is asked with. Propensity models are not asked, since they have answered already."""


class Earning(NamedTuple):
    """What one sale of an item brings in."""

    rank_by: RankBy

    def of(self, listing: Listing) -> float:
        share = listing.margin if self.rank_by == "profit" else 1
        return (listing.price or 0) * (share or 0) or NEXT_TO_NOTHING

    def sieve(self, catalogue: Catalogue) -> Worth:
        """The table by which sources order their items. The catalogue keeps it up as it does a sieve."""
        if not isinstance(worth := catalogue.sieves.get(self), Worth):
            packed = catalogue.packed
            worth = catalogue.sieves[self] = Worth(lambda item: self.of(unpacked(packed, item)))
        return worth


def earning_of(rank_by: RankBy | None) -> Earning | None:
    return Earning(rank_by) if rank_by in ("revenue", "profit") else None


def in_one_list(rankings: Iterable[Ranking], earning: Earning | None, catalogue: Catalogue) -> Iterator[Candidate]:
    """Merges the sources' candidates into one ranking, by chance or by chance × `earning`.

    An item's chance is its own propensity model's, or else that of the first source with an opinion of it.
    To take the highest would flatter every item, and let a best-seller's share overrule what is known of the visitor.
    """

    def loss(candidate: Candidate) -> float:
        item, chance, _ = candidate[1]
        return -chance * earning.of(catalogue.listing(fold(item))) if earning else -chance

    earlier: list[Callable[[str], bool]] = []
    knows: Callable[[str], bool]
    streams = []
    for candidates, shopper in sorted(rankings, key=lambda ranking: ranking.shopper is not None):
        best = list(islice(candidates, 1))
        if shopper and shopper.scored:
            ordered, knows = chain(best, candidates), shopper.was_scored
        else:
            best = sorted(chain(best, islice(candidates, REORDERED_CANDIDATES)), key=loss)
            ordered, knows = chain(best, candidates), {fold(offer.item) for _, offer in best}.__contains__
        if best:
            streams.append(_unknown_to(tuple(earlier), ordered, loss))
            earlier.append(knows)
    return (candidate for _, _, candidate, is_known in merge(*streams) if not is_known(candidate))


def _unknown_to(
    earlier: tuple[Callable[[str], bool], ...], candidates: Iterable[Candidate], loss: Callable[[Candidate], float]
) -> Iterator[tuple[float, int, Candidate, Callable[[Candidate], bool]]]:
    """Whether an earlier source knows a candidate is asked only when its turn has come, which for most is never."""

    def is_known(candidate: Candidate) -> bool:
        return bool(earlier) and any(knows(fold(candidate[1].item)) for knows in earlier)

    return ((loss(candidate), len(earlier), candidate, is_known) for candidate in candidates)
