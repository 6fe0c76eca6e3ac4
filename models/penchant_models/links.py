"""An item-to-item table, the form in which any method answers a cart within microseconds."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from penchant_models.offers import Shopper
from penchant_models.values import fold

MAX_SEEDS = 100
MAX_VIEWS = 10
VIEW_FADING = 0.7
"""Each earlier view counts this much of the one after it."""


class Seeds(NamedTuple):
    """The items that a visit shows an interest in, with their weights. The first `present` are in the cart or on the
    page, and so are not worth offering."""

    items: list[int]
    weights: NDArray[np.float32]
    present: int


def seeds_of(shopper: Shopper, codes: dict[str, int]) -> Seeds:
    """Gives the items that offers start from, newest first. Those that the model does not know are passed over."""
    newest = [shopper.viewing or "", *shopper.cart[: -MAX_SEEDS - 1 : -1]]
    weights = dict.fromkeys([codes[item] for item in newest if item in codes], 1.0)
    present = len(weights)
    for steps, item in enumerate(shopper.views[: -MAX_VIEWS - 1 : -1], 1):
        if item in codes:
            weights.setdefault(codes[item], VIEW_FADING**steps)
    return Seeds(list(weights), np.fromiter(weights.values(), np.float32), present)


def codes_of(items: list[str]) -> dict[str, int]:
    return {fold(item): code for code, item in enumerate(items)}


class Pull(NamedTuple):
    """Seeds × depth: the items that each seed points to, and how hard."""

    items: NDArray[np.intp]
    weights: NDArray[np.float32]

    def weighted(self, weights: NDArray[np.float32]) -> "Pull":
        """The pull with each seed's links multiplied by its weight."""
        return Pull(self.items, self.weights * weights[:, None])

    def spread(self, places: NDArray[np.int16], count: int) -> NDArray[np.float32]:
        """Seeds × (1 + count): the weight on the item at each place. Place 0 stands for all others, and stays 0."""
        table = np.zeros((len(self.items), count + 1), np.float32)
        cells = places.take(self.items).astype(np.intp)
        cells += np.arange(0, table.size, count + 1)[:, None]
        table.ravel()[cells.ravel()] = self.weights.ravel()
        table[:, 0] = 0
        return table


@dataclass(frozen=True, slots=True)
class Links:
    """Items × depth, strongest first. A short row is padded with the weight 0 and the code one past the last item."""

    items: NDArray[Any]
    weights: NDArray[np.float32]

    def pull(self, seeds: list[int] | NDArray[np.intp], budget: int) -> Pull:
        """Reads at most `budget` links, so a large cart takes no longer than a small one."""
        depth, rows = budget // len(seeds), np.asarray(seeds)
        items, strengths = self.items.take(rows, axis=0)[:, :depth], self.weights.take(rows, axis=0)[:, :depth]
        return Pull(items.astype(np.intp), np.ascontiguousarray(strengths))

    def leaders(self, pull: Pull, count: int) -> NDArray[np.intp]:
        """The items with the highest positive total, in no order. Only the items pulled are ever touched."""
        items = pull.items.ravel()
        last_place = np.empty(len(self.items) + 1, np.intp)
        last_place[items] = np.arange(len(items))
        totals = np.bincount(last_place.take(items), pull.weights.ravel())
        places = (totals > 0).nonzero()[0]
        if len(places) > count:
            places = places.take(totals.take(places).argpartition(-count)[-count:])
        return items.take(places)

    def places(self, items: NDArray[Any]) -> NDArray[np.int16]:
        """For every code, its last place in `items`, counted from 1, or else 0."""
        places = np.zeros(len(self.items) + 1, np.int16)
        places[items] = np.arange(1, len(items) + 1, dtype=np.int16)
        return places


def links_of(items: NDArray[Any], weights: NDArray[np.float32]) -> Links:
    """Stores item codes in the smallest type that holds them."""
    return Links(items.astype(np.min_scalar_type(len(items))), weights)
