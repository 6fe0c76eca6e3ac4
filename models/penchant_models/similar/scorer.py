"""Similar items as a server holds them."""

from collections.abc import Iterator
from typing import Literal, Self

from penchant_models.config import Strict
from penchant_models.links import MAX_VIEWS, Links, codes_of, seeds_of
from penchant_models.offers import Offer, Shopper
from penchant_models.saved import Saved

LINK_BUDGET = 2_048
MAX_OFFERS = 200


class Manifest(Strict):
    format: Literal[1] = 1
    items: list[str]


class Scorer:
    def __init__(self, manifest: Manifest, links: Links) -> None:
        self.manifest, self.links = manifest, links
        self._codes = codes_of(manifest.items)

    def offers(self, shopper: Shopper) -> Iterator[Offer]:
        """By mean similarity to the items of this visit or, failing those, to the customer's latest purchases."""
        seeds = seeds_of(shopper, self._codes)
        if not seeds.items:
            seeds = seeds_of(Shopper([item for item, _ in shopper.purchases[-MAX_VIEWS:]]), self._codes)
        if not seeds.items:
            return
        pull = self.links.pull(seeds.items, seeds.weights / seeds.weights.sum(), LINK_BUDGET)
        items = self.links.leaders(pull, MAX_OFFERS)
        pulls = pull.spread(self.links.places(items), len(items))[:, 1:]
        scores, names, present = pulls.sum(axis=0), self.manifest.items, set(seeds.items[: seeds.present])
        order = (-scores).argsort(kind="stable")
        columns = (part.take(order).tolist() for part in (items, scores, pulls.argmax(axis=0)))
        for item, score, seed in zip(*columns, strict=True):
            if item not in present:
                yield Offer(names[item], score, (names[seeds.items[seed]],))

    def best_sellers(self, shopper: Shopper) -> Iterator[Offer]:
        """A catalogue says nothing of sales."""
        return iter(())

    def save(self) -> Saved:
        return Saved(self.manifest.model_dump_json(), {"items": self.links.items, "weights": self.links.weights})

    @classmethod
    def load(cls, saved: Saved) -> Self:
        return cls(Manifest.model_validate_json(saved.manifest), Links(**saved.arrays))
