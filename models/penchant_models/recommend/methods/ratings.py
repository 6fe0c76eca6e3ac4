"""Methods that predict ratings. Their rows hold ratings, all of which are positive."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from penchant_models.matrices import binary
from penchant_models.recommend.methods.base import Model

DAMPING = 5.0
"""Every mean is taken as if this many more ratings had been average."""


@dataclass(frozen=True)
class Means:
    """The item's mean rating plus the customer's habit of rating high or low (Koren 2008)."""

    item_means: NDArray[np.float32]

    def scores(self, rows: sparse.csr_array) -> NDArray[np.float32]:
        return self.item_means + self._habits(rows)[:, None]

    def residuals(self, rows: sparse.csr_array) -> sparse.csr_array:
        left = rows.copy()
        left.data -= self.item_means[rows.indices] + np.repeat(self._habits(rows), np.diff(rows.indptr))
        return left

    def _habits(self, rows: sparse.csr_array) -> NDArray[np.float32]:
        above = rows.sum(axis=1) - binary(rows) @ self.item_means
        return np.asarray(above / (np.diff(rows.indptr) + DAMPING), np.float32)


def fit_means(ratings: sparse.csr_array) -> Means:
    totals, counts = ratings.sum(axis=0), binary(ratings).sum(axis=0)
    return Means(((totals + DAMPING * ratings.data.mean()) / (counts + DAMPING)).astype(np.float32))


@dataclass(frozen=True)
class AboutMeans:
    """Any model, fitted to what the means leave unexplained."""

    means: Means
    model: Model

    def scores(self, rows: sparse.csr_array) -> NDArray[np.float32]:
        return np.asarray(self.means.scores(rows) + self.model.scores(self.means.residuals(rows)))


def fit_about_means(ratings: sparse.csr_array, fit: Callable[[sparse.csr_array], Model]) -> AboutMeans:
    means = fit_means(ratings)
    return AboutMeans(means, fit(means.residuals(ratings)))


@dataclass(frozen=True)
class SlopeOne:
    """Weighted Slope One (Lemire and Maclachlan 2005).

    Item j is predicted as the mean, over each rated item i and each customer who rated both, of the shopper's rating
    of i plus that customer's step from i to j. Summing over customers last needs no items × items table.
    """

    ratings: sparse.csr_array
    rated: sparse.csr_array
    damping: float

    def scores(self, rows: sparse.csr_array) -> NDArray[np.float32]:
        known = binary(rows)
        shared = (known @ self.rated.T).toarray()
        offsets = (rows @ self.rated.T - known @ self.ratings.T).toarray()
        own_means = rows.sum(axis=1) / np.maximum(np.diff(rows.indptr), 1).astype(np.float32)
        totals = shared @ self.ratings + offsets @ self.rated + self.damping * own_means[:, None]
        return np.asarray(totals / (shared @ self.rated + self.damping))


def fit_slope_one(ratings: sparse.csr_array, damping: float = DAMPING) -> SlopeOne:
    return SlopeOne(ratings, binary(ratings), damping)
