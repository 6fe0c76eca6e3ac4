"""EASE (Steck 2019, "Embarrassingly Shallow Autoencoders for Sparse Data").

With P = (XᵀX + λI)⁻¹, the weight from item i to item j is −P[i, j] / P[j, j], and 0 from an item to itself.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import lapack

from penchant_models.errors import BadInput
from penchant_models.recommend.methods.base import Model

TILE = 256


@dataclass(frozen=True)
class Ease:
    weights: NDArray[np.float32]

    def scores(self, rows: sparse.csr_array) -> NDArray[np.float32]:
        return np.asarray(rows @ self.weights)


@dataclass(frozen=True)
class WideEase:
    """The same model where rows are few. By Woodbury's identity λP = I − Xᵀ·solved, so nothing is items × items."""

    transposed: sparse.csr_array
    solved: NDArray[np.float32]
    leverage: NDArray[np.float32]

    def scores(self, rows: sparse.csr_array) -> NDArray[np.float32]:
        scores = (rows @ self.transposed).toarray() @ self.solved
        own = rows.tocoo()
        scores[own.coords] -= own.data * self.leverage[own.col]
        scores /= 1 - self.leverage
        return np.asarray(scores)


def fit_ease(matrix: sparse.csr_array, regularization: float) -> Model:
    transposed = matrix.T.tocsr()
    if 3 * matrix.shape[0] < matrix.shape[1]:
        solved = np.ascontiguousarray((transposed @ _inverse(matrix, transposed, regularization)).T)
        return WideEase(transposed, solved, (matrix * solved).sum(axis=0))
    weights = _inverse(transposed, matrix, regularization)
    weights *= -1 / weights.diagonal()
    np.fill_diagonal(weights, 0)
    return Ease(weights)


def _inverse(left: sparse.csr_array, right: sparse.csr_array, regularization: float) -> NDArray[np.float32]:
    """(left·right + λI)⁻¹ of a symmetric product, by Cholesky in single precision and in place."""
    size = left.shape[0]
    gram = np.zeros((size, size), np.float32)
    for start in range(0, size, TILE):  # only the upper triangle is read
        gram[start : start + TILE, start:] = (left[start : start + TILE] @ right[:, start:]).toarray()
    gram[np.diag_indices(size)] += regularization
    # LAPACK reads columns; the transpose of a symmetric matrix is the same matrix in that layout, without a copy.
    factor, failed = lapack.spotrf(gram.T, lower=True, overwrite_a=True, clean=False)
    if failed:
        raise BadInput(f"EASE cannot be solved with a penalty as small as {regularization:g}.", "regularization")
    inverse: NDArray[np.float32] = lapack.spotri(factor, lower=True, overwrite_c=True)[0].T
    for start in range(0, size, TILE):
        tile = slice(start, start + TILE)
        inverse[tile, :start] = inverse[:start, tile].T
        inverse[tile, tile] = np.triu(inverse[tile, tile]) + np.triu(inverse[tile, tile], 1).T
    return inverse
