"""The search for frequent itemsets: Eclat (Zaki, 2000) on bitsets.

Items are ranked from rarest to commonest, and an itemset belongs to its rarest item, its *first*. For each first item
we count the commoner items in its baskets, give each frequent partner a bitset over those baskets alone, and go depth
first, intersecting bitsets. They stay short, since a rare item has few baskets and a common one few partners.

An itemset's *mass* is the summed weight of its baskets. Empty `weights` mean that the mass is the count.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import int64, njit
from numba.extending import intrinsic
from numpy.typing import NDArray

from penchant_models.baskets.baskets import Counts
from penchant_models.items import MISSING, Codes, Floats

FOUND = np.dtype([("length", np.int32), ("item", np.int32), ("count", np.int64), ("mass", np.float64)])
"""An itemset: the nearest earlier one that is one item shorter, plus `item`."""


class Index(NamedTuple):
    """Item `i` occurs as the entries `starts[i]:starts[i + 1]` of `baskets` and `places`."""

    starts: Counts
    baskets: Codes
    places: NDArray[np.uint32]
    """Where the occurrence is in `ranks`. The commoner items of the same basket follow it, up to the basket's end."""
    ranks: NDArray[np.uint32]
    """Every basket's frequent items, rarest first."""
    ends: NDArray[np.uint32]
    """Where each basket ends in `ranks`."""


@njit(cache=True, nogil=True)
def build_index(basket_starts: Counts, codes: Codes, rank_of: Codes, starts: Counts) -> Index:
    """Turn baskets of items into items' baskets and back again, which sorts each basket by rank."""
    baskets = np.empty(starts[-1], np.int32)
    ends = np.empty(len(basket_starts) - 1, np.uint32)
    next_entry = starts.copy()
    total = 0
    for basket in range(len(ends)):
        ends[basket] = total
        for code in codes[basket_starts[basket] : basket_starts[basket + 1]]:
            rank = rank_of[code]
            if rank != MISSING:
                baskets[next_entry[rank]] = basket
                next_entry[rank] += 1
                total += 1
    places, ranks = np.empty(total, np.uint32), np.empty(total, np.uint32)
    for rank in range(len(starts) - 1):
        for entry in range(starts[rank], starts[rank + 1]):
            place = ends[baskets[entry]]
            places[entry], ranks[place] = place, rank
            ends[baskets[entry]] = place + 1
    return Index(starts, baskets, places, ranks, ends)


@njit(cache=True, nogil=True)
def search(
    index: Index, weights: Floats, min_mass: float, max_length: int, begin: int, end: int, found: NDArray[np.void]
) -> int:
    """Write the itemsets whose first item is in `begin:end` to `found`, in dictionary order.

    Returns their number, or more than `len(found)` if they do not fit.
    """
    size = 0
    for first in range(begin, end):
        entries = slice(index.starts[first], index.starts[first + 1])
        baskets, places = index.baskets[entries], index.places[entries]
        own_weights = np.empty(len(baskets) if len(weights) else 0)
        for at in range(len(own_weights)):
            own_weights[at] = weights[baskets[at]]

        partners = _partners(index, first, baskets, places, own_weights, min_mass if max_length > 1 else np.inf)
        # No itemset that fits is longer than this, since all its subsets are frequent too.
        depth = min(max_length, len(partners) + 1, int(np.log2(len(found) + 1)) + 2)
        bits = np.empty((len(partners) * depth + 2, (len(baskets) + 63) // 64), np.uint64)
        _fill_bits(index, baskets, places, partners, bits)
        size = _descend(first, partners, bits, own_weights, min_mass, depth, found, size)
        if size > len(found):
            break
    return size


@njit(cache=True, nogil=True, inline="always")
def _partners(
    index: Index, first: int, baskets: Codes, places: NDArray[np.uint32], weights: Floats, min_mass: float
) -> Codes:
    """The commoner items that are frequent together with `first`, commonest first."""
    masses = np.zeros(len(index.starts) - 1)
    for at in range(len(baskets)):
        weight = weights[at] if len(weights) else 1.0
        for rank in index.ranks[places[at] + 1 : index.ends[baskets[at]]]:
            masses[rank] += weight
    partners = np.empty(len(masses), np.int32)
    size = 0
    for rank in range(len(masses) - 1, first, -1):
        partners[size] = rank
        size += masses[rank] >= min_mass
    return partners[:size]


@njit(cache=True, nogil=True, inline="always")
def _fill_bits(
    index: Index, baskets: Codes, places: NDArray[np.uint32], partners: Codes, bits: NDArray[np.uint64]
) -> None:
    """Give each partner a row of `bits` that marks its baskets, and the first item the row after those."""
    words = np.zeros(len(index.starts) - 1, np.uint64)
    for word in range(bits.shape[1]):
        own = np.uint64(0)
        for at in range(64 * word, min(64 * word + 64, len(baskets))):
            bit = np.uint64(1) << np.uint64(at & 63)
            own |= bit
            if len(partners):
                for rank in index.ranks[places[at] + 1 : index.ends[baskets[at]]]:
                    words[rank] |= bit
        for row in range(len(partners)):
            bits[row, word], words[partners[row]] = words[partners[row]], 0
        bits[len(partners), word] = own


@njit(cache=True, nogil=True, inline="always")
def _descend(
    first: int,
    partners: Codes,
    bits: NDArray[np.uint64],
    weights: Floats,
    min_mass: float,
    max_length: int,
    found: NDArray[np.void],
    size: int,
) -> int:
    """Go depth first, with `bits` as the stack. The top itemset is extended by each sibling that lies below it."""
    stack = np.empty(len(bits), FOUND)
    eldest_sibling = np.zeros(len(bits), np.int64)
    visited = np.zeros(len(bits), np.bool_)
    for row in range(len(partners)):
        stack[row]["item"] = partners[row]
    top = floor = len(partners)
    stack[top]["item"], stack[top]["length"] = first, 1
    stack[top]["count"], stack[top]["mass"] = _intersect(bits, top, top, top, weights)
    while top >= floor:
        if visited[top]:
            top -= 1
            continue
        if size == len(found):
            return size + 1
        parent = top
        found[size], visited[parent] = stack[parent], True
        size += 1
        if stack[parent]["length"] == max_length:
            continue
        for sibling in range(eldest_sibling[parent], parent):
            count, mass = _intersect(bits, parent, sibling, top + 1, weights)
            if mass >= min_mass:
                top += 1
                child = stack[top]
                child["length"], child["item"] = stack[parent]["length"] + 1, stack[sibling]["item"]
                child["count"], child["mass"] = count, mass
                eldest_sibling[top], visited[top] = parent + 1, False
    return size


@njit(cache=True, nogil=True)
def _intersect(bits: NDArray[np.uint64], one: int, other: int, into: int, weights: Floats) -> tuple[int, float]:
    """Write the baskets that two rows share to a third, and give their count and mass."""
    count = 0
    for word in range(bits.shape[1]):
        shared = bits[one, word] & bits[other, word]
        bits[into, word] = shared
        count += _popcount(shared)
    if not len(weights):
        return count, float(count)
    mass = 0.0
    for word in range(bits.shape[1]):
        rest = bits[into, word]
        while rest:
            below = rest - np.uint64(1)
            mass += weights[64 * word + _popcount(~rest & below)]
            rest &= below
    return count, mass


@intrinsic
def _popcount(typing_context: Any, word: Any) -> Any:
    """The processor's instruction that counts set bits."""
    return int64(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])
