"""The best few columns of each row of a matrix too large to hold, found a block of rows at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Scores: TypeAlias = NDArray[np.float32] | sparse.csr_array
BLOCK_CELLS = 1 << 22
MIN_BLOCK_ROWS = 16


class Ranked(NamedTuple):
    """Rows × count, best first. A short row is padded with the score 0 and the column one past the last."""

    columns: NDArray[np.int32]
    scores: NDArray[np.float32]

    def as_matrix(self, width: int) -> sparse.csr_array:
        kept = self.columns < width
        starts = np.concatenate([[0], np.cumsum(kept.sum(axis=1))]).astype(np.int32)
        return sparse.csr_array((self.scores[kept], self.columns[kept], starts), (len(kept), width))


def strongest(
    score: Callable[[slice], Scores], without: sparse.csr_array, count: int, *, signed: bool = False
) -> Ranked:
    """The `count` highest positive scores of each row, or with `signed` the largest of either sign.

    `score(rows)` gives a block of the matrix, dense or sparse, which may be overwritten. `without` has the shape of
    the whole matrix, and its entries are never chosen.
    """
    height, width = without.shape
    ranked = Ranked(np.full((height, count), width, np.int32), np.zeros((height, count), np.float32))
    step = max(MIN_BLOCK_ROWS, BLOCK_CELLS // width)
    for start in range(0, height, step):
        rows = slice(start, start + step)
        block, barred = score(rows), without[rows]
        choose = _of_dense if isinstance(block, np.ndarray) else _of_sparse
        columns, scores = choose(block, barred, count, signed)
        sizes = np.abs(scores) if signed else scores
        order = np.lexsort((columns, -sizes))
        kept = np.take_along_axis(sizes, order, 1) > 0
        ranked.columns[rows, : order.shape[1]] = np.where(kept, np.take_along_axis(columns, order, 1), width)
        ranked.scores[rows, : order.shape[1]] = np.where(kept, np.take_along_axis(scores, order, 1), 0)
    return ranked


def _of_dense(block: NDArray[Any], barred: sparse.csr_array, count: int, signed: bool) -> Ranked:
    block = np.ascontiguousarray(block)
    block[barred.nonzero()] = 0
    columns = _largest(np.abs(block) if signed else block, count)
    return Ranked(columns.astype(np.int32), np.take_along_axis(block, columns, 1))


def _largest(block: NDArray[Any], count: int) -> NDArray[np.intp]:
    """The columns of each row's largest values. These all lie in the `count` groups of columns with the largest
    maxima, and maxima are far quicker to take than a partition, so a wide row is narrowed to those groups first."""
    height, width = block.shape
    size = int((width / count) ** 0.5)
    if size < 4:
        return np.argpartition(block, max(width - count, 0), axis=1)[:, -count:]
    groups = width // size
    maxima = block[:, : size * groups].reshape(height, size, groups).max(axis=1)
    best = np.argpartition(maxima, -count, axis=1)[:, -count:]
    ungrouped = np.tile(np.arange(size * groups, width), (height, 1))
    columns = np.hstack([*(best + member * groups for member in range(size)), ungrouped])
    chosen = np.argpartition(np.take_along_axis(block, columns, 1), -count, axis=1)[:, -count:]
    return np.take_along_axis(columns, chosen, 1)


def _of_sparse(block: sparse.csr_array, barred: sparse.csr_array, count: int, signed: bool) -> Ranked:
    best = Ranked(np.zeros((block.shape[0], count), np.int32), np.zeros((block.shape[0], count), np.float32))
    allowed = np.ones(block.shape[1], np.float32)
    ends, barred_ends = block.indptr.tolist(), barred.indptr.tolist()
    for row in range(block.shape[0]):
        columns, scores = block.indices[ends[row] : ends[row + 1]], block.data[ends[row] : ends[row + 1]]
        own = barred.indices[barred_ends[row] : barred_ends[row + 1]]
        allowed[own] = 0
        scores = scores * allowed.take(columns)
        allowed[own] = 1
        if len(scores) > count:
            top = (np.abs(scores) if signed else scores).argpartition(-count)[-count:]
            columns, scores = columns[top], scores[top]
        best.columns[row, : len(columns)], best.scores[row, : len(columns)] = columns, scores
    return best
