"""The look-up of `tables` for many rows at once, compiled by Numba and spread over threads.

For one row it is quickest to OR its bins' bits for all blocks. For many it is quicker to take one block at a time. As
a feature's bin rises, its bits in a block change at only a few *steps*. So a row's pattern is that of the first bins,
with the bits flipped of each step that the row reaches: a comparison that the processor makes for many rows at once.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from penchant_models.compiling import kernel
from penchant_models.propensity.features import Schema
from penchant_models.propensity.tables import SLOTS, UNIT, Tables
from penchant_models.threads import in_threads

_PAIRS = SLOTS // 2
_ROWS_PER_TASK = 2048
"""Enough to repay fetching each block's table, and few enough for the bins and sums to stay in cache."""


class _Steps(NamedTuple):
    start: NDArray[np.uint8]
    """(blocks) The pattern of a row that is in every feature's first bin."""
    first: NDArray[np.intp]
    """(blocks + 1) Where each block's steps begin in the arrays below."""
    feature: NDArray[np.intp]
    bin: NDArray[np.uint16]
    """Counted from the feature's first."""
    flips: NDArray[np.uint16]


def shap_values(schema: Schema, tables: Tables, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
    """(rows, features) The SHAP values of encoded rows."""
    shap, steps = np.empty(matrix.shape, order="F"), _find_steps(tables)
    is_category = np.array([feature.kind == "category" for feature in schema.features])

    def work(start: int) -> None:
        rows = slice(start, start + _ROWS_PER_TASK)
        bins = _find_bins(np.ascontiguousarray(matrix[rows].T), is_category, tables.cuts, tables.first_bin)
        sums = _look_up(bins, steps, tables.first_entry, tables.entries.view(np.int64).ravel(), tables.slot_feature)
        np.multiply(sums.T, UNIT, out=shap[rows])

    in_threads(work, range(0, len(matrix), _ROWS_PER_TASK))
    return shap


def _find_steps(tables: Tables) -> _Steps:
    first_bins, blocks = tables.first_bin[:-1], tables.bits.shape[1]
    flips = tables.bits ^ np.roll(tables.bits, 1, axis=0)
    flips[first_bins] = 0
    bins, block = np.divmod(np.flatnonzero(flips != 0), blocks)
    order = np.argsort(block, kind="stable")
    bins, block = bins[order], block[order]
    feature = first_bins.searchsorted(bins, "right") - 1
    return _Steps(
        start=np.bitwise_or.reduce(tables.bits[first_bins]),
        first=block.searchsorted(np.arange(blocks + 1)),
        feature=feature,
        bin=(bins - first_bins[feature]).astype(np.uint16),
        flips=flips[bins, block].astype(np.uint16),
    )


@kernel
def _find_bins(
    columns: NDArray[np.float32],
    is_category: NDArray[np.bool_],
    cuts: NDArray[np.float64],
    first_bin: NDArray[np.int64],
) -> NDArray[np.uint16]:
    """(features, rows) The bin of each value, counted from its feature's first.

    All rows take each step of the binary search together, which leaves the processor no branch to guess.
    """
    bins, own = np.empty(columns.shape, np.uint16), np.empty(columns.shape[1], np.uint32)
    for feature in range(len(columns)):
        values, own[:] = columns[feature], 0
        missing = first_bin[feature + 1] - first_bin[feature] - 1
        candidates = 1 if is_category[feature] else missing
        while candidates > 1:
            half = np.uint32(candidates // 2)
            last_of_half = cuts[first_bin[feature] + half - 1 :]
            for row in range(len(values)):
                own[row] += half * (values[row] >= last_of_half[own[row]])
            candidates -= half
        for row in range(len(values)):
            found = np.uint32(values[row]) if is_category[feature] else own[row]
            bins[feature, row] = missing if np.isnan(values[row]) else found
    return bins


@kernel
def _look_up(
    bins: NDArray[np.uint16],
    steps: _Steps,
    first_entry: NDArray[np.int64],
    pairs: NDArray[np.int64],
    slot_feature: NDArray[np.int32],
) -> NDArray[np.int32]:
    """(features, rows) The sums of the rows' entries.

    Fetching entries takes most of the time, so `pairs` holds them two to a 64-bit word, the first in its low half. A
    slot without a feature (-1) adds to a spare last row.
    """
    rows = bins.shape[1]
    sums, patterns = np.zeros((len(bins) + 1, rows), np.int32), np.empty(rows, np.uint16)
    for block in range(len(first_entry)):
        patterns[:] = steps.start[block]
        for step in range(steps.first[block], steps.first[block + 1]):
            own, reached, flips = bins[steps.feature[step]], steps.bin[step], steps.flips[step]
            for row in range(rows):
                patterns[row] ^= flips * (own[row] >= reached)
        for pair in range(_PAIRS):
            if slot_feature[block, 2 * pair] >= 0:
                first, second = sums[slot_feature[block, 2 * pair]], sums[slot_feature[block, 2 * pair + 1]]
                table = pairs[first_entry[block] * _PAIRS + pair :]
                for row in range(rows):
                    both = table[np.uint32(patterns[row] * _PAIRS)]
                    first[row] += np.int32(both)
                    second[row] += both >> 32
    return sums[:-1]
