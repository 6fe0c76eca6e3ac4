"""Exact itemsets from baskets in parts (Savasere, Omiecinski and Navathe, 1995).

An itemset that reaches a support overall reaches it in at least one part. So each part offers its own frequent itemsets
as candidates, and every part then counts them all.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from penchant_models.arrays import Floats
from penchant_models.baskets import eclat
from penchant_models.parts import Parts

SPARE = 4
"""A part may offer this many times the limit on itemsets, since chance lifts some over the support there alone."""


class Limits(NamedTuple):
    support: float
    """In a part."""
    min_mass: float
    """In all the parts together."""
    max_length: int
    itemsets: int


def search_parts(
    indexes: Parts[eclat.Index], weights: Parts[Floats], limits: Limits
) -> tuple[NDArray[np.void] | None, bool]:
    """The itemsets as `eclat.search` lists them, or None past the limit; and whether that answer is certain.

    It is not if a part had more to offer than it may, while too few of the candidates were frequent to pass the limit.
    """
    offers = indexes.map(partial(_offer, limits=limits), weights)
    cut_short = offers.total(lambda found: int(len(found) > SPARE * limits.itemsets))
    candidates = offers.merged(_union)
    counted = indexes.map(_count, weights, candidates)
    found = counted.reduce(partial(_frequent, limits=limits))
    return found, found is None or not cut_short


def _offer(index: eclat.Index, weights: Floats, limits: Limits) -> NDArray[np.void]:
    found, items = np.empty(SPARE * limits.itemsets + 1, eclat.FOUND), len(index.starts) - 1
    mass = float(weights.sum() if len(weights) else len(index.ends))
    size = eclat.search(index, weights, limits.support * mass, limits.max_length, 0, items, found) if mass else 0
    return found[:size].copy()


def _union(offers: Sequence[NDArray[np.void]]) -> NDArray[np.void]:
    """Each itemset once, in dictionary order."""
    paths = pl.concat(map(_paths, offers), how="diagonal").unique()
    paths = paths.sort(paths.columns)
    union = np.zeros(len(paths), eclat.FOUND)
    union["length"] = paths.select(pl.sum_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    union["item"] = paths.select(pl.coalesce(paths.columns[::-1])).to_series().to_numpy()
    return union


def _paths(found: NDArray[np.void]) -> pl.DataFrame:
    """A row for each itemset, with its items from the left."""
    rows, length = pl.DataFrame({name: found[name].copy() for name in ("length", "item")}), pl.col("length")
    return rows.select(
        pl.when(length >= place).then(pl.when(length == place).then("item").forward_fill()).alias(str(place))
        for place in range(1, found["length"].max(initial=1) + 1)
    )


def _count(index: eclat.Index, weights: Floats, candidates: NDArray[np.void]) -> NDArray[np.void]:
    counted = candidates.copy()
    eclat.count(index, weights, counted)
    return counted


def _frequent(parts: Sequence[NDArray[np.void]], limits: Limits) -> NDArray[np.void] | None:
    found = parts[0].copy()
    for part in parts[1:]:
        found["count"] += part["count"]
        found["mass"] += part["mass"]
    found = found[found["mass"] >= limits.min_mass]
    return found if len(found) <= limits.itemsets else None
