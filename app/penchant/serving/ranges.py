"""The category and price rules of offers, and the sieves by which sources skip what those rules turn away."""

import asyncio
from typing import NamedTuple

import numpy as np

from penchant.domain.placements import OfferRules
from penchant.serving.catalogue import Catalogue, Listing, unpacked
from penchant.serving.ranking import Earning, earning_of
from penchant.serving.sieves import Tested
from penchant.serving.snapshot import Snapshot
from penchant_models.offers import ItemTable
from penchant_models.values import fold


class Range(NamedTuple):
    """The categories, folded, and the prices that an experience may offer."""

    wanted: frozenset[str]
    unwanted: frozenset[str]
    min_price: float | None
    max_price: float | None

    @classmethod
    def of(cls, rules: OfferRules) -> "Range | None":
        if rules.categories or rules.excluded_categories or rules.min_price is not None or rules.max_price is not None:
            categories = frozenset(map(fold, rules.categories)), frozenset(map(fold, rules.excluded_categories))
            return cls(*categories, rules.min_price, rules.max_price)
        return None

    def objection(self, listing: Listing) -> str | None:
        category, price = fold(listing.category or ""), listing.price
        if category in self.unwanted or (self.wanted and category not in self.wanted):
            return "outside the categories"
        too_cheap = self.min_price is not None and (price is None or price < self.min_price)
        too_dear = self.max_price is not None and (price is None or price > self.max_price)
        return "outside the prices" if too_cheap or too_dear else None

    def sieve(self, catalogue: Catalogue) -> ItemTable[np.bool_]:
        if self not in catalogue.sieves:
            packed = catalogue.packed  # a scan through `catalogue.listing` would empty its cache of popular items
            catalogue.sieves[self] = ItemTable(lambda item: not self.objection(unpacked(packed, item)), np.bool_)
        return catalogue.sieves[self]


async def prepare_sieves(snapshot: Snapshot, catalogue: Catalogue, *coming: object) -> None:
    """Sieves each source's items for each rule, between requests, so that no decision has to wait for it.

    `coming` are further sources, which are about to go live.
    """
    for one in sieves_needed(snapshot):
        for source in (*snapshot.offer_sources.values(), *snapshot.live_best_sellers.values(), *coming):
            for _ in one.sieve(catalogue).prepare(codes) if (codes := getattr(source, "item_codes", None)) else ():
                await asyncio.sleep(0)


def sieves_needed(snapshot: Snapshot) -> set[Range | Earning | Tested]:
    """The keys in `Catalogue.sieves` of the tables that the placements' offer rules read."""
    every = [rules for placement in snapshot.placements.values() for rules in placement.offer_rules]
    fields = {field for rules in every if rules.filter for field in rules.filter.features}
    fields.update("category" for rules in every if rules.max_per_category)
    tables = {one for rules in every for one in (Range.of(rules), earning_of(rules.rank_by)) if one}
    return {*tables, *map(Tested, fields)}
