"""Visitors' facts in the bins of a policy's axes, alone and in pairs."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from penchant_models.arrays import Floats
from penchant_models.experiments.policy import Axis
from penchant_models.propensity.columns import normalise

MAX_LEVELS, LEAST_LEVEL_ROWS = 300, 10
FINE_BINS, COARSE_BINS, PAIRED_LEVELS = 24, 4, 6


class Shape(NamedTuple):
    """A way in which a table may vary: each bin is its cell's coefficient times its own factor."""

    cells: NDArray[np.intp]
    factors: Floats


@dataclass(frozen=True, slots=True)
class Binned:
    axis: Axis
    across: Axis | None
    bins: NDArray[np.intp]
    """Each visitor's."""
    shapes: list[Shape]

    @property
    def size(self) -> int:
        return len(self.shapes[0].cells)


def binned(column: pl.Series, *, coarse: bool = False) -> Binned | None:
    """Text is a category, and all else a number. None if the column tells no visitors apart."""
    found = _category(column, coarse) if column.dtype == pl.String else _number(column, coarse)
    return found if found and np.ptp(found.bins) else None


def paired(one: Binned, other: Binned) -> Binned:
    return Binned(one.axis, other.axis, one.bins * other.size + other.bins, [_free(one.size * other.size)])


def _free(size: int) -> Shape:
    return Shape(np.arange(size), np.ones(size))


def _category(column: pl.Series, coarse: bool) -> Binned | None:
    values = normalise(column.alias("level"), "category")
    counts = values.drop_nulls().value_counts().sort("count", "level", descending=[True, False])
    levels = counts.filter(pl.col("count") >= LEAST_LEVEL_ROWS)["level"][: PAIRED_LEVELS if coarse else MAX_LEVELS]
    if levels.is_empty():
        return None
    axis, codes = Axis(fact=column.name, levels=tuple(levels)), values.cast(pl.Enum(levels), strict=False).to_physical()
    bins = codes.fill_null(len(levels)).to_numpy().astype(np.intp) + values.is_null().to_numpy()
    return Binned(axis, None, bins, [_free(axis.size)])


def _number(column: pl.Series, coarse: bool) -> Binned | None:
    """A number may act as a slope, in a few wide steps, and in narrow ones. An outlier counts as its neighbours do."""
    values = column.cast(pl.Float64).to_numpy()
    is_known = np.isfinite(values)
    if not len(known := np.sort(values[is_known])):
        return None
    count, distinct = COARSE_BINS if coarse else FINE_BINS, np.unique(known)
    quantiles = known[np.arange(1, count) * len(known) // count]
    # Where most share the least value, as with a count, the first cut sets them apart.
    cuts = np.unique(np.maximum(quantiles, distinct[:2][-1])) if len(distinct) > count else distinct[1:]
    axis = Axis(fact=column.name, cuts=tuple(cuts.tolist()))
    bins = np.where(is_known, cuts.searchsorted(values, "right"), axis.size - 1)
    if coarse or len(cuts) < 2:
        return Binned(axis, None, bins, [_free(axis.size)])
    edges = np.array([0, *known.searchsorted(cuts), len(known)])
    middles, sizes = known[(edges[:-1] + edges[1:]) // 2], np.diff(edges)
    middles = middles / np.abs(middles).max()
    middles -= np.average(middles, weights=sizes)
    slope = Shape(np.zeros(axis.size, np.intp), np.append(middles / np.sqrt(np.average(middles**2, weights=sizes)), 0))
    steps = Shape(np.append(edges[:-1] * COARSE_BINS // len(known), COARSE_BINS), np.ones(axis.size))
    return Binned(axis, None, bins, [slope, steps, _free(axis.size)])
