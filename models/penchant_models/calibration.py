"""Turns a source's scores into chances, and shows how well those held.

An offer's chance is that of the shopper's adding the item to this order, from the cart that they have now. Every source
gives the same chance, so that their offers can be ranked in one list.
"""

from bisect import bisect_left
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from penchant_models.config import Strict
from penchant_models.estimates import Estimate
from penchant_models.summary import Grid, estimated

MOST_KNOTS = 20
SALES_A_KNOT = 50
SHOWN_BINS = 5


class Curve(Strict):
    """A rising line from scores to chances, straight between its knots. The default leaves a chance as it is."""

    scores: tuple[float, ...] = (0, 1)
    chances: tuple[float, ...] = (0, 1)

    def __call__(self, score: float) -> float:
        scores, chances = self.scores, self.chances
        upper = bisect_left(scores, score, 1, len(scores) - 1)
        way = (score - scores[upper - 1]) / (scores[upper] - scores[upper - 1])
        return chances[upper - 1] + min(max(way, 0), 1) * (chances[upper] - chances[upper - 1])

    def of(self, scores: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray(np.interp(scores, self.scores, self.chances))

    @classmethod
    def fit(cls, scores: NDArray[Any], bought: NDArray[np.bool_]) -> Self:
        """Centred isotonic regression (Oron and Flournoy 2017) of held-out offers. It keeps the scores' order."""
        scores, bought = scores[scores > 0].astype(np.float64), bought[scores > 0]
        if not bought.any():
            return cls()
        bins = _bins(scores, min(max(int(bought.sum()) // SALES_A_KNOT, 1), MOST_KNOTS))
        blocks: list[NDArray[np.float64]] = []
        for block in np.stack([np.bincount(bins, column) for column in (None, scores, bought)], axis=1):
            while blocks and not 0 < blocks[-1][2] / blocks[-1][0] < block[2] / block[0]:
                block = block + blocks.pop()
            blocks.append(block)
        knots = [(0.0, 0.0), *((total / count, sales / count) for count, total, sales in blocks)]
        (score, chance), end = knots[-1], max(scores.max(), 1)
        if score < end:
            knots.append((end, min(chance * end / score, 1)))
        return cls(scores=tuple(score for score, _ in knots), chances=tuple(chance for _, chance in knots))


def unseen_chances(scores: NDArray[Any], bought: NDArray[np.bool_], groups: NDArray[Any]) -> NDArray[np.float64]:
    """Each offer's chance by a curve that was fitted to the other half of the groups, which are carts or customers."""
    is_odd, chances = np.unique(groups, return_inverse=True)[1] % 2 == 1, np.zeros(len(scores))
    for half in is_odd, ~is_odd:
        chances[half] = Curve.fit(scores[~half], bought[~half]).of(scores[half])
    return chances


class ChanceBin(Strict):
    offers: int
    chance: float
    """The mean chance that they were given."""
    bought: Estimate


class Calibration(Strict):
    """The chances of held-out offers, lowest first, beside the share of those offers that were bought."""

    bins: tuple[ChanceBin, ...]

    @classmethod
    def measure(cls, chances: NDArray[Any], bought: NDArray[np.bool_], groups: NDArray[Any]) -> Self | None:
        """Gives None if there are no offers."""
        if not chances.any():
            return None
        bins = _bins(chances, SHOWN_BINS)
        return cls(
            bins=tuple(
                ChanceBin(offers=own.sum(), chance=chances[own].mean(), bought=Estimate.of(bought[own], groups[own]))
                for own in (bins == place for place in range(bins.max() + 1))
            )
        )

    def grid(self, title: str = "Chances, against what was bought") -> Grid:
        rows = [(f"{each.offers:,}", f"{each.chance:.1%}", estimated(each.bought, ".1%")) for each in self.bins]
        return Grid(title, ("Offers", "Mean chance", "Bought"), rows)


def _bins(scores: NDArray[Any], count: int) -> NDArray[np.intp]:
    """Up to `count` bins by rising score, each with about the same sum of scores, and so about as many sales."""
    distinct, ranks, repeats = np.unique(scores, return_inverse=True, return_counts=True)
    sums = distinct * repeats
    middles = (sums.cumsum() - sums / 2) / sums.sum()
    return np.unique((middles * count).astype(np.intp), return_inverse=True)[1][ranks]
