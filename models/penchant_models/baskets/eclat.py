"""The search for frequent itemsets: Eclat (Zaki, 2000) on bitsets.

Items are ranked from rarest to commonest, and an itemset belongs to its rarest item, its *first*. For each first item
we count the commoner items in its baskets, give each frequent partner a bitset over those baskets alone, and go depth
first, intersecting bitsets. They stay short, since a rare item has few baskets and a common one few partners.

An itemset's *mass* is the summed weight of its baskets. Empty `weights` mean that the mass is the count.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numba import int64, uint64
from numba.extending import intrinsic
from numpy.typing import NDArray

from penchant_models.arrays import Floats
from penchant_models.baskets.baskets import Counts
from penchant_models.compiling import kernel
from penchant_models.items import Codes

FOUND = np.dtype([("length", np.int32), ("item", np.int32), ("count", np.int64), ("mass", np.float64)])
"""An itemset: the nearest earlier one that is one item shorter, plus `item`."""


Places: TypeAlias = NDArray[np.uint32]
"""Positions are unsigned where speed matters, which spares Numba the test for counting from the end."""


class Index(NamedTuple):
    """Item `i` occurs as the entries `starts[i]:starts[i + 1]` of `baskets` and `afters`."""

    starts: Counts
    baskets: Places
    afters: Places
    """Where the commoner items of that basket begin in `ranks`."""
    ranks: Places
    """Every basket's frequent items, rarest first."""
    ends: Places
    """Where each basket ends in `ranks`."""


@kernel
def count_items(basket_starts: Counts, codes: Codes, weights: Floats, items: int) -> tuple[Counts, Floats]:
    """Each item's count and mass."""
    counts, masses = np.zeros(items, np.int64), np.zeros(items)
    for code in codes:
        counts[code] += 1
    for basket in range(len(weights)):
        for code in codes[basket_starts[basket] : basket_starts[basket + 1]]:
            masses[code] += weights[basket]
    return counts, masses if len(weights) else counts.astype(np.float64)


@kernel
def build_index(basket_starts: Counts, codes: Codes, rank_of: Places, starts: Counts) -> Index:
    """Turn baskets of items into items' baskets and back again, which sorts each basket by rank.

    Infrequent items share the rank after the last, and all land in one spare entry: a test for them would be slower.
    """
    infrequent = len(starts) - 1
    baskets, ends = np.empty(starts[-1] + 1, np.uint32), np.empty(len(basket_starts) - 1, np.uint32)
    next_entry = starts.astype(np.uint32)
    total = 0
    for basket in range(len(ends)):
        ends[basket] = total
        for line in range(uint64(basket_starts[basket]), uint64(basket_starts[basket + 1])):
            rank = rank_of[uint64(codes[line])]
            baskets[next_entry[rank]] = basket
            next_entry[rank] += rank != infrequent
            total += rank != infrequent
    afters, ranks = np.empty(total, np.uint32), np.empty(total, np.uint32)
    for rank in range(infrequent):
        for entry in range(uint64(starts[rank]), uint64(starts[rank + 1])):
            place = ends[baskets[entry]]
            ranks[place] = rank
            afters[entry] = ends[baskets[entry]] = place + 1
    return Index(starts, baskets, afters, ranks, ends)


@kernel
def search(
    index: Index, weights: Floats, min_mass: float, max_length: int, begin: int, end: int, found: NDArray[np.void]
) -> int:
    """Write the itemsets whose first item is in `begin:end` to `found`, in dictionary order.

    Returns their number, or more than `len(found)` if they do not fit.
    """
    items, size = len(index.starts) - 1, 0
    for first in range(begin, end):
        afters, ends, own_weights = _baskets_of(index, weights, first)
        partners = _partners(index.ranks, afters, ends, own_weights, min_mass, first, items)
        # No itemset that fits is longer than this, since all its subsets are frequent too.
        depth = min(max_length, len(partners) + 1, int(np.log2(len(found) + 1)) + 2)
        bits = np.empty((len(partners) * depth + 2, (len(afters) + 63) // 64), np.uint64)
        _fill_bits(index.ranks, afters, ends, partners, items, bits)
        size = _descend(first, partners, bits, own_weights, min_mass, depth, found, size)
        if size > len(found):
            break
    return size


@kernel
def count(index: Index, weights: Floats, itemsets: NDArray[np.void]) -> None:
    """Fill in the count and mass of itemsets that are listed as `search` lists them."""
    items, begin = len(index.starts) - 1, 0
    row_of, partners = np.full(items, -1, np.int32), np.empty(items, np.int32)
    while begin < len(itemsets):
        end, size, depth = begin + 1, 0, 1
        while end < len(itemsets) and itemsets[end]["length"] > 1:
            item, depth = itemsets[end]["item"], max(depth, itemsets[end]["length"])
            if row_of[item] < 0:
                row_of[item], partners[size] = size, item
                size += 1
            end += 1
        first = itemsets[begin]["item"]
        afters, ends, own_weights = _baskets_of(index, weights, first)
        bits = np.empty((size + depth + 1, (len(afters) + 63) // 64), np.uint64)
        _fill_bits(index.ranks, afters, ends, partners[:size], items, bits)
        row_of[first] = size
        for at in range(begin, end):
            itemset = itemsets[at]
            into = size + itemset["length"]
            itemset["count"], itemset["mass"] = _intersect(bits, into - 1, row_of[itemset["item"]], into, own_weights)
        for at in range(begin, end):
            row_of[itemsets[at]["item"]] = -1
        begin = end


@kernel
def _baskets_of(index: Index, weights: Floats, first: int) -> tuple[Places, Places, Floats]:
    """For each basket of an item: where its commoner items begin and end in `ranks`, and its weight."""
    entries = slice(index.starts[first], index.starts[first + 1])
    baskets, afters = index.baskets[entries], index.afters[entries]
    ends = np.empty_like(afters)
    own_weights = np.empty(len(baskets) if len(weights) else 0)
    for at in range(len(baskets)):
        ends[at] = index.ends[baskets[at]]
    for at in range(len(own_weights)):
        own_weights[at] = weights[baskets[at]]
    return afters, ends, own_weights


@kernel
def _partners(
    ranks: Places, afters: Places, ends: Places, weights: Floats, min_mass: float, first: int, items: int
) -> Codes:
    """The commoner items that are frequent together with the first, commonest first."""
    counts, masses = np.zeros(items, np.uint32), np.zeros(items if len(weights) else 0)
    for at in range(len(afters)):
        for place in range(uint64(afters[at]), uint64(ends[at])):
            counts[ranks[place]] += 1
    for at in range(len(weights)):
        for place in range(uint64(afters[at]), uint64(ends[at])):
            masses[ranks[place]] += weights[at]
    partners = np.empty(items, np.int32)
    size = 0
    for rank in range(items - 1, first, -1):
        partners[size] = rank
        size += (masses[rank] if len(weights) else counts[rank]) >= min_mass
    return partners[:size]


@kernel
def _fill_bits(
    ranks: Places, afters: Places, ends: Places, partners: Codes, items: int, bits: NDArray[np.uint64]
) -> None:
    """Give each partner a row of `bits` that marks its baskets, and the first item the row after those."""
    words = np.zeros(items, np.uint64)
    for word in range(bits.shape[1]):
        own = uint64(0)
        for at in range(64 * word, min(64 * word + 64, len(afters))):
            bit = uint64(1) << uint64(at & 63)
            own |= bit
            if len(partners):
                for place in range(uint64(afters[at]), uint64(ends[at])):
                    words[ranks[place]] |= bit
        for row in range(len(partners)):
            bits[row, word], words[partners[row]] = words[partners[row]], 0
        bits[len(partners), word] = own


@kernel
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


@kernel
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
            below = rest - uint64(1)
            mass += weights[64 * word + _popcount(~rest & below)]
            rest &= below
    return count, mass


@intrinsic  # type: ignore[untyped-decorator]
def _popcount(typing_context: Any, word: Any) -> Any:
    """The processor's instruction that counts set bits."""
    return int64(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])
