"""A tree ensemble as look-up tables that give its exact SHAP values.

A leaf's share of each SHAP value depends only on which of the splits on its path a row agrees with. Leaves are
therefore packed into *blocks* that involve at most eight splits, so that a row's answers to them fit in one byte, its
*pattern*. Each block has a table row for every pattern, with one *slot* for each feature that the block tests.

A feature's values fall into *bins* that no split divides: the ranges between its thresholds, or its levels, and last a
bin for the missing value. Each bin knows the bits that it sets in every block's pattern. To explain a row, OR the bits
of its bins, fetch one table row for each block, and add up the slots by feature.

Entries are whole multiples of `UNIT`. Sums are thus exact in any order, and a row alone scores as it does in a batch.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

SLOTS = 8
UNIT = 2.0**-24
"""The log-odds that 1 stands for in a table. 32 bits then reach ±128."""


@dataclass(frozen=True, slots=True)
class Tables:
    cuts: NDArray[np.float64]
    """For each bin, the value at which the next begins. Infinite for the last two bins of a number, and for levels."""
    first_bin: NDArray[np.int64]
    """(features + 1) Where each feature's bins begin."""
    bits: NDArray[np.uint8]
    """(bins, blocks) The splits at which a value in the bin goes left."""
    first_entry: NDArray[np.int64]
    """(blocks) Where each block's rows begin in `entries`."""
    entries: NDArray[np.int32]
    """(patterns of all blocks, SLOTS) Contributions. The first block has one pattern, and contributes nothing."""
    slot_feature: NDArray[np.int32]
    """(blocks, SLOTS) The feature of each slot, or -1 past the block's last."""

    def cuts_of(self, feature: int) -> NDArray[np.float64]:
        """The thresholds of a number. A value is in the bin `first_bin[feature]` + how many of them it reaches."""
        return self.cuts[self.first_bin[feature] : self.first_bin[feature + 1] - 2]


class RowExplainer:
    """The SHAP values of one row, in a handful of NumPy calls."""

    def __init__(self, tables: Tables) -> None:
        self._bits, self._first_entry, self._entries = tables.bits, tables.first_entry, tables.entries
        features = np.arange(len(tables.first_bin) - 1)
        used = np.flatnonzero(tables.slot_feature.ravel() >= 0)
        # `reduceat` cannot sum an empty run, so each feature also gets slot 0, which always holds zero.
        slots = np.concatenate([np.zeros_like(features), used])
        owners = np.concatenate([features, tables.slot_feature.ravel()[used]])
        order = np.argsort(owners, kind="stable")
        self._slots_by_feature = slots[order]
        self._first_slot = np.searchsorted(owners[order], features)

    def __call__(self, bins: list[int]) -> NDArray[np.float64]:
        patterns = np.bitwise_or.reduce(self._bits.take(bins, 0))
        slots = self._entries.take(self._first_entry + patterns, 0).take(self._slots_by_feature)
        return np.asarray(np.add.reduceat(slots, self._first_slot, dtype=np.int32) * UNIT)
