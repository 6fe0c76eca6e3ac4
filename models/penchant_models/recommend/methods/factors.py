"""Matrix factorisation: ALS for implicit feedback (Hu, Koren and Volinsky 2008), and truncated SVD (Cremonesi,
Koren and Turrin 2010)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import svds

ALS_CONFIDENCE = 8.0
ALS_REGULARIZATION = 30.0
ALS_ITERATIONS = 8


@dataclass(frozen=True)
class Als:
    model: Any

    def scores(self, rows: sparse.csr_array) -> NDArray[np.float32]:
        shoppers = self.model.recalculate_user(np.arange(rows.shape[0]), _for_implicit(rows))
        return np.asarray(shoppers @ self.model.item_factors.T)


def fit_als(matrix: sparse.csr_array, factors: int, seed: int) -> Als:
    from implicit.cpu.als import AlternatingLeastSquares

    model = AlternatingLeastSquares(
        factors, ALS_REGULARIZATION, alpha=ALS_CONFIDENCE, iterations=ALS_ITERATIONS, random_state=seed, num_threads=1
    )
    model.fit(_for_implicit(matrix), show_progress=False)
    return Als(model)


def _for_implicit(matrix: sparse.csr_array) -> sparse.csr_matrix:
    return sparse.csr_matrix((matrix.data, matrix.indices, matrix.indptr), matrix.shape, dtype=np.float32)


@dataclass(frozen=True)
class Svd:
    directions: NDArray[np.float32]
    """Items × factors."""

    def scores(self, rows: sparse.csr_array) -> NDArray[np.float32]:
        return np.asarray((rows @ self.directions) @ self.directions.T)


def fit_svd(matrix: sparse.csr_array, factors: int, seed: int) -> Svd:
    rank = min(factors, min(matrix.shape) // 2)
    if rank == 0 or not matrix.data.any():
        return Svd(np.zeros((matrix.shape[1], 1), np.float32))
    _, _, directions = svds(matrix, rank, tol=1e-2, rng=seed, return_singular_vectors="vh")
    return Svd(np.ascontiguousarray(directions.T, np.float32))
