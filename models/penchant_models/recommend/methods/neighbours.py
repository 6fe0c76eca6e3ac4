"""Nearest neighbours among items (Deshpande and Karypis 2004) and among customers (Resnick et al. 1994)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from penchant_models.matrices import binary, diagonal
from penchant_models.recommend.config import Similarity
from penchant_models.strongest import strongest

SHRINKAGE = 5.0
"""Added to every denominator, so that one chance meeting of two rare items is not a perfect match."""
RATING_DAMPING = 0.2


@dataclass(frozen=True)
class Vectors:
    """Rows that others are compared with."""

    transposed: sparse.csr_array
    sums: NDArray[np.float32]
    squares: NDArray[np.float32]

    @classmethod
    def of(cls, rows: sparse.csr_array) -> Self:
        return cls(rows.T.tocsr(), *_moments(rows))

    def similarity(self, rows: sparse.csr_array, kind: Similarity, shrinkage: float = SHRINKAGE) -> sparse.csr_array:
        """`rows` × these rows, for the pairs that overlap. On weights, Jaccard's index is Tanimoto's."""
        products = rows @ self.transposed
        pairs = np.diff(products.indptr)
        sums, squares = _moments(rows)
        ours, theirs = np.repeat(squares, pairs), self.squares.take(products.indices)
        if kind == "pearson":
            our_sums, their_sums, width = np.repeat(sums, pairs), self.sums.take(products.indices), rows.shape[1]
            products.data -= our_sums * their_sums / width
            ours, theirs = np.abs(ours - our_sums**2 / width), np.abs(theirs - their_sums**2 / width)
        products.data /= (ours + theirs - products.data if kind == "jaccard" else np.sqrt(ours * theirs)) + shrinkage
        return products


def _moments(rows: sparse.csr_array) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    ones = np.ones(rows.shape[1], np.float32)
    squared = sparse.csr_array((rows.data**2, rows.indices, rows.indptr), rows.shape)
    return rows @ ones, squared @ ones


@dataclass(frozen=True)
class ItemNeighbours:
    similarities: sparse.csr_array
    average: bool

    def scores(self, rows: sparse.csr_array) -> sparse.csr_array:
        totals = rows @ self.similarities
        return _averaged(totals, binary(rows) @ self.similarities) if self.average else totals


def fit_item_neighbours(
    matrix: sparse.csr_array, kind: Similarity, neighbours: int = 100, *, average: bool = False
) -> ItemNeighbours:
    """With `average`, a score is the weighted mean of the neighbours' values, as ratings need, and not their sum."""
    items = matrix.T.tocsr()
    vectors, count = Vectors.of(items), matrix.shape[1]
    nearest = strongest(lambda block: vectors.similarity(items[block], kind), diagonal(count), neighbours)
    similarities = nearest.as_matrix(count)
    return ItemNeighbours(similarities.T.tocsr() if average else similarities, average)


@dataclass(frozen=True)
class UserNeighbours:
    matrix: sparse.csr_array
    vectors: Vectors
    kind: Similarity
    neighbours: int
    average: bool

    def scores(self, rows: sparse.csr_array) -> sparse.csr_array:
        nobody = sparse.csr_array((rows.shape[0], self.matrix.shape[0]))
        nearest = strongest(lambda block: self.vectors.similarity(rows[block], self.kind), nobody, self.neighbours)
        similarities = nearest.as_matrix(self.matrix.shape[0])
        totals = similarities @ self.matrix
        return _averaged(totals, similarities @ binary(self.matrix)) if self.average else totals


def fit_user_neighbours(
    matrix: sparse.csr_array, kind: Similarity, neighbours: int = 50, *, average: bool = False
) -> UserNeighbours:
    return UserNeighbours(matrix, Vectors.of(matrix), kind, neighbours, average)


def _averaged(totals: sparse.csr_array, weights: sparse.csr_array) -> sparse.csr_array:
    weights.data = 1 / (weights.data + RATING_DAMPING)
    return totals * weights
