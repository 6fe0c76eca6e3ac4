"""Itemsets sorted by length, each linked to the subsets that are one item shorter."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from penchant_models.arrays import Floats
from penchant_models.baskets.baskets import Counts, starts_of
from penchant_models.compiling import kernel
from penchant_models.items import Codes


@dataclass(frozen=True, slots=True)
class Level:
    """The `n` itemsets of `k` items each, in dictionary order of their items' ranks."""

    ranks: Codes
    """(n, k)"""
    without: Codes
    """(n, k): the itemset of the level below that is left when the item at this position is dropped."""
    count: Counts
    mass: Floats


def link(found: NDArray[np.void], baskets: int, total_mass: float) -> list[Level]:
    """A level for each length from 0, of itemsets as `eclat.search` lists them."""
    starts = starts_of(np.bincount(found["length"], minlength=1))
    parents, items, counts, masses = _by_length(found, starts)
    nothing = np.empty((1, 0), np.int32)
    levels, siblings = [Level(nothing, nothing, np.array([baskets]), np.array([total_mass]))], np.zeros(1, np.uint32)
    for begin, end in pairwise(starts[1:].tolist()):
        below = levels[-1]
        ranks, without, siblings = _extend(below.ranks, below.without, siblings, parents[begin:end], items[begin:end])
        levels.append(Level(ranks, without, counts[begin:end], masses[begin:end]))
    return levels


@kernel
def _by_length(found: NDArray[np.void], starts: Counts) -> tuple[NDArray[np.uint32], Codes, Counts, Floats]:
    """A counting sort. An itemset's parent, which lacks its last item, is the latest so far in the level below."""
    parents, items = np.empty(len(found), np.uint32), np.empty(len(found), np.int32)
    counts, masses = np.empty(len(found), np.int64), np.empty(len(found))
    sizes = np.zeros(len(starts), np.int64)
    sizes[0] = 1
    for itemset in found:
        length = itemset["length"]
        at = starts[length] + sizes[length]
        sizes[length] += 1
        parents[at], items[at] = sizes[length - 1] - 1, itemset["item"]
        counts[at], masses[at] = itemset["count"], itemset["mass"]
    return parents, items, counts, masses


@kernel
def _extend(
    ranks_below: Codes,
    without_below: Codes,
    siblings_below: NDArray[np.uint32],
    parents: NDArray[np.uint32],
    items: Codes,
) -> tuple[Codes, Codes, NDArray[np.uint32]]:
    """A level's `ranks` and `without`, and where the children of each parent begin in it.

    Dropping an earlier item leaves a child of the parent's own subset: the one with the same last item.
    """
    last = ranks_below.shape[1]
    ranks, without = np.empty((len(items), last + 1), np.int32), np.empty((len(items), last + 1), np.int32)
    siblings = np.zeros(len(ranks_below) + 1, np.uint32)
    for row in range(len(items)):
        parent, item = parents[row], items[row]
        ranks[row, last], without[row, last] = item, parent
        siblings[parent + 1] += 1
        for position in range(last):
            subset = uint64(without_below[parent, position])
            child = uint64(siblings_below[subset])
            span = uint64(siblings_below[subset + uint64(1)]) - child
            while span > 1:  # A binary search without a branch to mispredict.
                half = span >> uint64(1)
                child += half * uint64(ranks_below[child + half, last - 1] <= item)
                span -= half
            ranks[row, position], without[row, position] = ranks_below[parent, position], child
    for parent in range(len(ranks_below)):
        siblings[parent + 1] += siblings[parent]
    return ranks, without, siblings
