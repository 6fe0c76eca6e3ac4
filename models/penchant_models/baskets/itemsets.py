"""Frequent itemsets, kept by length with links to their subsets, from which rules follow without a second pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from penchant_models.arrays import Flags, Floats
from penchant_models.baskets import eclat
from penchant_models.baskets.baskets import Baskets, Counts, starts_of
from penchant_models.baskets.candidates import Limits, search_parts
from penchant_models.baskets.levels import Level, link
from penchant_models.baskets.sales import Sales
from penchant_models.items import Codes
from penchant_models.parts import Parts
from penchant_models.threads import spread, threads_for

SLACK = 1 - 1e-12
"""Thresholds are multiplied by this, so that 7 baskets of 100 meet a support of 0.07 in floating point too."""
TASKS_PER_THREAD = 8
VISITS_PER_LINE = 10
"""Roughly how many times the work of reading an order line the search spends on it."""
LEAST_IN_A_PART = 25
"""Parts are merged until the support stands for this many baskets in each. In fewer, chance makes most candidates."""
ITEMSET_COLUMNS: dict[str, pl.DataType | type[pl.DataType]] = {
    "items": pl.List(pl.String),
    "count": pl.Int64,
    "support": pl.Float64,
    "closed": pl.Boolean,
    "maximal": pl.Boolean,
}


@dataclass(frozen=True, slots=True)
class Itemsets:
    levels: list[Level]
    """`levels[k]` has the itemsets of `k` items; the empty set, in every basket, comes first."""
    codes: Counts
    """The item code of each rank."""
    spellings: pl.Series
    """The item of each rank, as shown."""
    max_length: int
    """The longest that were looked for."""

    def __len__(self) -> int:
        return sum(len(level.count) for level in self.levels[1:])

    def lists(self, ranks: Codes) -> pl.Series:
        """A list of items for each row of ranks."""
        return self.spellings[ranks.ravel().view(np.uint32)].reshape(ranks.shape).cast(pl.List(pl.String))

    def holding(self, wanted: Flags) -> list[Flags]:
        """For each level, which itemsets hold any of the wanted items."""
        by_rank = wanted[self.codes]
        return [np.logical_or.reduce(by_rank[level.ranks], axis=1) for level in self.levels]

    def to_frame(self) -> pl.DataFrame:
        """Every itemset. It is `maximal` if no listed itemset contains it, `closed` if none does in as many baskets."""
        frames = [pl.DataFrame(schema=ITEMSET_COLUMNS)]
        for length, level in enumerate(self.levels[1:], start=1):
            closed, maximal = np.ones((2, len(level.count)), np.bool_)
            for longer in self.levels[length + 1 : length + 2]:
                maximal[longer.without] = False
                closed[longer.without[level.count[longer.without] == longer.count[:, None]]] = False
            support = level.mass / self.levels[0].mass
            columns = [self.lists(level.ranks), level.count, support, closed, maximal]
            frames.append(pl.DataFrame(dict(zip(ITEMSET_COLUMNS, columns, strict=True))))
        return pl.concat(frames)


def frequent_itemsets(
    sales: Sales, weights: Parts[Floats] | None, min_support: float, max_length: int | None, limit: int
) -> Itemsets | None:
    """Every itemset that reaches the support, or None if there are more than `limit`."""
    total = float(len(sales) if weights is None else weights.total(np.sum))
    min_mass = min_support * total * SLACK
    parts, weights = sales.parts, weights or sales.parts.map(lambda _: np.empty(0))
    tallies = parts.map(tally, weights)
    counts, masses = tallies.reduce(_summed)
    codes = np.flatnonzero(masses >= min_mass)
    codes = codes[np.argsort(counts[codes], kind="stable")]
    limits = Limits(min_support * SLACK**2, min_mass, max_length or len(codes), limit)
    into, certain = max(1, min(len(parts), int(min_support * len(sales) / LEAST_IN_A_PART))), False
    while not certain:  # Fewer and larger parts settle what small ones cannot, and a single part always does.
        if into < len(parts):
            parts, weights = parts.merged(Baskets.merge, into), weights.merged(np.concatenate, into)
            tallies = tallies.merged(_summed, into)
        indexes = parts.map(partial(_index, codes=codes), tallies)
        if into == 1:
            found, certain = indexes.map(partial(_search, limits=limits), weights).fetch()[0], True
        else:
            found, certain = search_parts(indexes, weights, limits)
        into //= 2
    if found is None:
        return None
    levels = link(found, len(sales), total)
    return Itemsets(levels, codes, sales.items["item"][codes], limits.max_length)


def tally(baskets: Baskets, weights: Floats) -> Floats:
    """(2, items): each item's count, and its mass."""
    return np.array(eclat.count_items(baskets.starts, baskets.codes, weights, len(baskets.items)))


def _summed(tallies: Sequence[Floats]) -> Floats:
    return np.asarray(np.sum(tallies, axis=0))


def _index(baskets: Baskets, tallied: Floats, codes: Counts) -> eclat.Index:
    """`codes` are the frequent items by rank."""
    rank_of = np.full(len(baskets.items), len(codes), np.uint32)
    rank_of[codes] = np.arange(len(codes))
    return eclat.build_index(baskets.starts, baskets.codes, rank_of, starts_of(tallied[0, codes].astype(np.int64)))


def _search(index: eclat.Index, weights: Floats, limits: Limits) -> NDArray[np.void] | None:
    """Share the first items out among threads, in runs with about as many occurrences each."""
    limit = limits.itemsets

    def run(firsts: tuple[int, int]) -> NDArray[np.void] | None:
        found = np.empty(limit, eclat.FOUND)
        size = eclat.search(index, weights, limits.min_mass, limits.max_length, *firsts, found)
        return found[:size] if size <= limit else None

    threads = threads_for(VISITS_PER_LINE * len(index.ranks))
    cuts = np.searchsorted(index.starts, np.linspace(0, index.starts[-1], TASKS_PER_THREAD * (threads - 1) + 2))
    parts: list[NDArray[np.void]] = []
    for part in spread(run, pairwise(cuts.tolist()), threads):
        if part is None or len(part) + sum(map(len, parts)) > limit:
            return None
        parts.append(part)
    return np.concatenate([part.view(np.uint8) for part in parts]).view(eclat.FOUND)  # Records copy field by field.
