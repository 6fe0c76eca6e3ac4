"""The curve from a source's scores to chances. Scorers hold one, so it needs NumPy alone."""

from bisect import bisect_left
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from penchant_models.config import Strict

MOST_KNOTS = 20
SALES_A_KNOT = 50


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
        if not bought.any() and scores.sum() < 1:
            return cls()
        bins = even_bins(scores, min(max(int(bought.sum()) // SALES_A_KNOT, 1), MOST_KNOTS))
        blocks: list[NDArray[np.float64]] = []
        for block in np.stack([np.bincount(bins, column) for column in (None, scores, bought)], axis=1):
            while blocks and not 0 < blocks[-1][2] / blocks[-1][0] < block[2] / block[0]:
                block = block + blocks.pop()
            blocks.append(block)
        knots = [(0.0, 0.0), *((total / count, max(sales, 0.5) / count) for count, total, sales in blocks)]
        (score, chance), end = knots[-1], max(scores.max(), 1)
        if score < end:
            knots.append((end, min(chance * end / score, 1)))
        return cls(scores=tuple(score for score, _ in knots), chances=tuple(chance for _, chance in knots))


def even_bins(scores: NDArray[Any], count: int) -> NDArray[np.intp]:
    """Up to `count` bins by rising score, each with about the same sum of scores, and so about as many sales."""
    distinct, ranks, repeats = np.unique(scores, return_inverse=True, return_counts=True)
    sums = distinct * repeats
    middles = (sums.cumsum() - sums / 2) / sums.sum()
    return np.unique((middles * count).astype(np.intp), return_inverse=True)[1][ranks]
