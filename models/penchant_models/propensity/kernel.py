"""The look-up of `tables` for many rows at once, compiled by Numba and spread over threads."""

import os
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
from numpy.typing import NDArray

from penchant_models.propensity.features import Schema
from penchant_models.propensity.tables import SLOTS, UNIT, Tables

_ROWS_PER_TASK = 4096
_ROWS_IN_CACHE = 512


def shap_values(schema: Schema, tables: Tables, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
    """(rows, features) The SHAP values of encoded rows."""
    shap = np.empty(matrix.shape)
    is_category = np.array([feature.kind == "category" for feature in schema.features])

    def work(start: int) -> None:
        rows = slice(start, start + _ROWS_PER_TASK)
        bins = _find_bins(np.ascontiguousarray(matrix[rows].T), is_category, tables.cuts, tables.first_bin)
        _look_up(bins, tables.bits, tables.first_entry, tables.entries, tables.slot_feature, shap[rows])

    # The pool ends with the call, so a process may fork at any time.
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(work, range(0, len(matrix), _ROWS_PER_TASK)))
    return shap


@numba.njit(nogil=True, cache=True)
def _find_bins(
    columns: NDArray[np.float32],
    is_category: NDArray[np.bool_],
    cuts: NDArray[np.float64],
    first_bin: NDArray[np.int64],
) -> NDArray[np.uint32]:
    """(features, rows) The bin of each value.

    All rows take each step of the binary search together, which leaves the processor no branch to guess.
    """
    bins = np.empty(columns.shape, np.uint32)
    for feature in range(len(columns)):
        values, own = columns[feature], bins[feature]
        first, missing = first_bin[feature], first_bin[feature + 1] - 1
        own[:] = first
        candidates = 1 if is_category[feature] else missing - first
        while candidates > 1:
            half = np.uint32(candidates // 2)
            last_of_half = cuts[half - 1 :]
            for row in range(len(values)):
                own[row] += half * (values[row] >= last_of_half[own[row]])
            candidates -= half
        for row in range(len(values)):
            if np.isnan(values[row]):
                own[row] = missing
            elif is_category[feature]:
                own[row] += np.uint32(values[row])
    return bins


@numba.njit(nogil=True, cache=True)
def _look_up(
    bins: NDArray[np.uint32],
    bits: NDArray[np.uint8],
    first_entry: NDArray[np.int64],
    entries: NDArray[np.int32],
    slot_feature: NDArray[np.int32],
    shap: NDArray[np.float64],
) -> None:
    """Fill `shap`, a few hundred rows at a time, so that a block's table serves them all while it is in cache."""
    places = np.empty(_ROWS_IN_CACHE, np.uint32)
    flat_entries = entries.reshape(-1)
    for start in range(0, len(shap), _ROWS_IN_CACHE):
        rows = min(_ROWS_IN_CACHE, len(shap) - start)
        patterns = _patterns(bins[:, start : start + rows], bits)
        sums = np.zeros((len(bins), rows), np.int32)
        for block in range(len(first_entry)):
            for row in range(rows):
                places[row] = patterns[row, block] * SLOTS
            for slot in range(SLOTS):
                if slot_feature[block, slot] >= 0:
                    total, table = sums[slot_feature[block, slot]], flat_entries[first_entry[block] * SLOTS + slot :]
                    for row in range(rows):
                        total[row] += table[places[row]]
        for row in range(rows):
            for feature in range(len(bins)):
                shap[start + row, feature] = sums[feature, row] * UNIT


@numba.njit(nogil=True, cache=True)
def _patterns(bins: NDArray[np.uint32], bits: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """(rows, blocks)"""
    patterns = np.zeros((bins.shape[1], bits.shape[1]), np.uint8)
    for row in range(len(patterns)):
        for feature in range(len(bins)):
            pattern, own = patterns[row], bits[bins[feature, row]]
            for block in range(len(pattern)):
                pattern[block] |= own[block]
    return patterns
