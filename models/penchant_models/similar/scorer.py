"""Similar items as a server holds them."""

from collections.abc import Iterator
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from penchant_models.config import Strict
from penchant_models.curve import Curve
from penchant_models.links import MAX_VIEWS, Links, codes_of, seeds_of
from penchant_models.offers import ItemCodes, Offer, Shopper
from penchant_models.saved import Saved

LINK_BUDGET = 2_048
PAGE = 16


class Manifest(Strict):
    format: Literal[1, 2] = 2
    items: list[str]
    curve: Curve = Curve()
    """From similarity to chance. Format 1 has none, and serves the similarity."""


class Scorer:
    def __init__(self, manifest: Manifest, links: Links, openings: NDArray[np.uint8]) -> None:
        """`openings` is UTF-8, with a line for the start of each item's text."""
        self.manifest, self.links, self.openings = manifest, links, openings
        self._codes = codes_of(manifest.items)
        self.item_codes = ItemCodes(self._codes, len(manifest.items) + 1)  # the last code pads a short list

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
        links = (-pull.weights.ravel()).argsort(kind="stable")
        items = pull.items.take(links)
        last_from_the_end = self.links.places(items[::-1])
        last_from_the_end[seeds.items[: seeds.present]] = 0
        is_first = last_from_the_end.take(items) == np.arange(len(items), 0, -1)
        links, items = links[is_first], items[is_first]
        chances = self.manifest.curve.of(pull.weights.take(links))
        order = shopper.order(self.item_codes, items, chances)
        for start in range(0, len(order), PAGE):
            page = [part.take(order[start : start + PAGE]).tolist() for part in (items, chances, links)]
            for item, chance, link in zip(*page, strict=True):
                yield Offer(names[item], chance, (names[seeds.items[link // pull.items.shape[1]]],))

    def best_sellers(self, shopper: Shopper) -> Iterator[Offer]:
        """A catalogue says nothing of sales."""
        return iter(())

    def descriptions(self) -> Iterator[tuple[str, str]]:
        """Each item's id, with the start of its text."""
        texts = self.openings.tobytes().decode().split("\n") if len(self.openings) else [""] * len(self.manifest.items)
        return zip(self.manifest.items, texts, strict=True)

    def save(self) -> Saved:
        arrays = {"items": self.links.items, "weights": self.links.weights, "openings": self.openings}
        return Saved(self.manifest.model_dump_json(), arrays)

    @classmethod
    def load(cls, saved: Saved) -> Self:
        arrays = dict(saved.arrays)
        openings = arrays.pop("openings", np.zeros(0, np.uint8))
        return cls(Manifest.model_validate_json(saved.manifest), Links(**arrays), openings)
