"""Small operations on sparse matrices, in single precision."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse


def binary(matrix: sparse.csr_array) -> sparse.csr_array:
    return sparse.csr_array((np.ones(matrix.nnz, np.float32), matrix.indices, matrix.indptr), matrix.shape, copy=True)


def scale_rows(matrix: sparse.csr_array, factors: NDArray[Any]) -> sparse.csr_array:
    scaled = matrix.astype(np.float32)
    scaled.data *= np.repeat(factors, np.diff(matrix.indptr))
    return scaled


def diagonal(size: int) -> sparse.csr_array:
    return sparse.eye_array(size, dtype=np.float32, format="csr")


def nothing(rows: int, columns: int) -> sparse.csr_array:
    return sparse.csr_array((rows, columns), dtype=np.float32)


def one_per_row(columns: NDArray[Any], width: int) -> sparse.csr_array:
    """A 1 in each row's column, and an empty row where that is -1."""
    rows = np.flatnonzero(columns >= 0).astype(np.int32)
    return sparse.csr_array(
        (np.ones(len(rows), np.float32), (rows, columns[rows].astype(np.int32))), (len(columns), width)
    )
