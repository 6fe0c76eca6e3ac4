"""Similar items as a server holds them."""

from collections.abc import Iterator
from typing import Literal, Self

from penchant_models.config import Strict
from penchant_models.links import MAX_VIEWS, Links, codes_of, seeds_of
from penchant_models.offers import Offer, Shopper
from penchant_models.saved import Saved

LINK_BUDGET = 2_048


class Manifest(Strict):
    format: Literal[1] = 1
    items: list[str]


class Scorer:
    def __init__(self, manifest: Manifest, links: Links) -> None:
        self.manifest, self.links = manifest, links
        self._codes = codes_of(manifest.items)

    def offers(self, shopper: Shopper) -> Iterator[Offer]:
        """Offers by similarity to the closest item of this visit or, failing those, of the latest purchases.

        A sum over the items would put what is a little like many of them above what is very like one.
        """
        seeds = seeds_of(shopper, self._codes)
        if not seeds.items:
            seeds = seeds_of(Shopper([item for item, _ in shopper.purchases[-MAX_VIEWS:]]), self._codes)
        if not seeds.items:
            return
        pull, names = self.links.pull(seeds.items, LINK_BUDGET).weighted(seeds.weights), self.manifest.items
        depth, scores = pull.items.shape[1], pull.weights.ravel()
        done = {len(names), *seeds.items[: seeds.present]}
        for link in map(int, (-scores).argsort(kind="stable")):
            if (item := pull.items.item(link)) not in done:
                done.add(item)
                yield Offer(names[item], scores.item(link), (names[seeds.items[link // depth]],))

    def best_sellers(self, shopper: Shopper) -> Iterator[Offer]:
        """A catalogue says nothing of sales."""
        return iter(())

    def save(self) -> Saved:
        return Saved(self.manifest.model_dump_json(), {"items": self.links.items, "weights": self.links.weights})

    @classmethod
    def load(cls, saved: Saved) -> Self:
        return cls(Manifest.model_validate_json(saved.manifest), Links(**saved.arrays))
