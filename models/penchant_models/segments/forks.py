"""Clusters that hold two opposite kinds of visitor.

Those who book at the last minute and those who plan far ahead may both buy for their days to travel, and so have much
the same SHAP values. The cluster then lies at both ends of that number, and hardly at all between.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from penchant_models.arrays import Flags, Floats
from penchant_models.segments.clustering import MAX_SEGMENTS, MIN_SHARE
from penchant_models.segments.config import MOST_SEGMENTS
from penchant_models.segments.scorer import Fork

TOP_FEATURES = 2
"""A cluster is parted only by one of the features that move its score most."""
LEAST_SIDE, MOST_BETWEEN = 0.15, 0.05
"""The shares of the cluster that must lie at each end, and that may lie between."""
LEAST_GAP = 0.25
"""The share of everyone that must lie between."""
LEAST_ROWS = 30
_STEPS = 100


def find_forks(
    features: pl.DataFrame, testable: list[str], labels: NDArray[np.intp], centres: Floats, weights: Floats
) -> list[Fork]:
    """The upper side of each fork takes the next place after the clusters. `weights` add up to 1."""
    forks: list[Fork] = []
    for label, centre in enumerate(centres):
        members = labels == label
        # Only those who buy more than most are worth a longer list than clustering alone would give.
        most = MOST_SEGMENTS if centre.sum() > 0 else MAX_SEGMENTS
        if LEAST_SIDE * members.sum() < LEAST_ROWS or len(centres) + len(forks) >= most:
            continue
        for place in np.argsort(-abs(centre), kind="stable")[:TOP_FEATURES].tolist():
            column = features.to_series(place)
            if not (column.dtype.is_numeric() and column.name in testable):
                continue
            if (cut := _gap(column.cast(pl.Float64).to_numpy(), members, weights)) is not None:
                forks.append(Fork(feature=place, cut=cut, below=label, above=len(centres) + len(forks)))
                break
    return forks


def _gap(numbers: Floats, members: Flags, weights: Floats) -> float | None:
    """The middle of the widest stretch of numbers that the members avoid."""
    known = ~np.isnan(numbers)
    if np.average(known[members], weights=weights[members]) < 1 - MOST_BETWEEN:
        return None
    numbers, members, weights = numbers[known], members[known], weights[known]
    least = max(LEAST_SIDE, MIN_SHARE / weights[members].sum())
    if 2 * least + MOST_BETWEEN > 1:
        return None
    starts = np.linspace(least, 1 - least - MOST_BETWEEN, _STEPS)
    lows, highs = np.quantile(
        numbers[members], [starts, starts + MOST_BETWEEN], weights=weights[members], method="inverted_cdf"
    )
    order = np.argsort(numbers)
    ordered, under = numbers[order], np.append(0, weights[order].cumsum())
    after, before = under[ordered.searchsorted(lows, "right")], under[ordered.searchsorted(highs, "left")]
    widest = np.argmax(before - after)
    if before[widest] - after[widest] < LEAST_GAP:
        return None
    return float(ordered[under.searchsorted((before[widest] + after[widest]) / 2) - 1])
