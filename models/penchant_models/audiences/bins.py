"""The conditions that a search may choose from: round thresholds, and levels that are common enough to list."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from math import ceil, floor, log10
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from penchant_models.arrays import Flags, Floats
from penchant_models.audiences.columns import Levels, read_column
from penchant_models.audiences.rule import MAX_TEXT, Condition, Level, Operator, number_of

MAX_CUTS = 100
MAX_LEVELS = 1000
MIN_LEVEL_ROWS = 20

# Every feature's bins begin with these two. LOWEST holds the numbers under the first cut, or the rare levels.
MISSING, LOWEST = 0, 1
FIRST_NAMED = 2

OPERATORS: tuple[Operator, ...] = (">=", "<", "in", "not_in")
AT_LEAST, UNDER, IN, NOT_IN = range(4)

# The length of a year, and the year written as 0, in YYYY, YYYYMM, YYYYMMDD, Unix seconds and Unix milliseconds.
_CALENDARS = ((1, 0), (100, 0), (10_000, 0), (31_556_952, 1970), (31_556_952_000, 1970))


class Test(NamedTuple):
    """A condition in terms of bins: the first bin at or above a cut, or the bins in a list."""

    feature: int
    op: int
    bins: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class BinnedFeature:
    name: str
    is_category: bool
    values: Sequence[Level]
    """For each bin from FIRST_NAMED on, the cut at which it begins or the level that it holds."""
    codes: NDArray[np.uint16]
    """Each row's bin."""
    least: int | None = None
    """The smallest value, if the feature is a count or another whole number."""


class Bins:
    """The features of some rows, binned. `dated` names those left out because they count calendar time."""

    def __init__(self, frame: pl.DataFrame) -> None:
        binned = {column.name: _bin(column) for column in frame if not column.dtype.is_nested()}
        self.dated = [name for name, feature in binned.items() if feature is None]
        self.features = [feature for feature in binned.values() if feature and feature.values]
        self.codes = np.array([feature.codes for feature in self.features], np.uint16).T.copy()
        self.is_category = np.array([feature.is_category for feature in self.features], bool)
        self.starts = np.cumsum([0, *(FIRST_NAMED + len(feature.values) for feature in self.features)])
        self.digits = np.array([digits for feature in self.features for digits in _extra_digits(feature)], float)

    def passing(self, test: Test) -> Flags:
        codes = self.features[test.feature].codes
        if test.op in (AT_LEAST, UNDER):
            named = codes >= test.bins[0]
        else:
            named = reduce(np.logical_or, (codes == listed for listed in test.bins))
        return np.asarray(named if test.op in (AT_LEAST, IN) else ~named & (codes != MISSING))

    def conditions(self, clause: Sequence[Test]) -> list[Condition]:
        tested = [test.feature for test in clause]
        return [self._condition(test, ends_range=tested.count(test.feature) > 1) for test in clause]

    def _condition(self, test: Test, *, ends_range: bool) -> Condition:
        """With whole numbers, people name the last one that passes, unless the first that fails is round."""
        feature = self.features[test.feature]
        values = tuple(feature.values[place - FIRST_NAMED] for place in test.bins)
        op, value = OPERATORS[test.op], values if feature.is_category else values[0]
        if test.op == UNDER and feature.least is not None and isinstance(value, int):
            if value - 1 == feature.least and feature.least in (0, 1):
                op, value = "in", (feature.least,)
            elif ends_range or value % 5:
                op, value = "<=", value - 1
        return Condition.model_validate({"feature": feature.name, "op": op, "value": value})


def _bin(column: pl.Series) -> BinnedFeature | None:
    if column.dtype.is_temporal():
        return None
    read = read_column(column)
    return _bin_levels(column.name, read) if isinstance(read, Levels) else _bin_numbers(column.name, read)


def _bin_numbers(name: str, numbers: Floats) -> BinnedFeature | None:
    missing = np.isnan(numbers)
    ordered = np.sort(numbers[~missing])
    if _counts_calendar_time(ordered):
        return None
    cuts = round_cuts(ordered)
    codes = np.where(missing, MISSING, LOWEST + np.searchsorted(cuts, numbers, side="right"))
    values = [int(cut) if cut.is_integer() and abs(cut) < 1e15 else cut for cut in cuts]
    least = int(ordered[0]) if len(ordered) and not (ordered % 1).any() else None
    return BinnedFeature(name, False, values, codes.astype("u2"), least)


def _bin_levels(name: str, levels: Levels) -> BinnedFeature | None:
    if _counts_calendar_time(np.sort([number_of(level) or 0 for level in levels.spellings[:MAX_LEVELS]])):
        return None
    counts = np.bincount(levels.codes + 1)[1 : MAX_LEVELS + 1]
    common = [at for at in np.flatnonzero(counts >= MIN_LEVEL_ROWS) if len(str(levels.spellings[at])) <= MAX_TEXT]
    bins = np.full(len(levels.spellings) + 1, LOWEST, np.uint16)
    bins[common] = FIRST_NAMED + np.arange(len(common))
    bins[-1] = MISSING
    return BinnedFeature(name, True, [levels.spellings[at] for at in common], bins[levels.codes])


def _counts_calendar_time(ordered: Floats) -> bool:
    """Whether these are recent years, months, days or times. `year > 2015` tells old rows apart, and no new visitors.

    Years of birth do carry forward, and are known by their wider span.
    """
    if not len(ordered) or (ordered % 1).any():
        return False
    spans = ((ordered[0] / year + zero, ordered[-1] / year + zero) for year, zero in _CALENDARS)
    return any(first >= 1995 and last <= min(first + 20, 2100) for first, last in spans)


def round_cuts(ordered: Floats) -> list[float]:
    """The roundest number between each pair of neighbouring percentiles, or of neighbouring values if they are few."""
    steps, counts = np.unique(ordered, return_counts=True)
    if len(steps) > MAX_CUTS:
        percentiles = ordered[np.linspace(0, len(ordered) - 1, MAX_CUTS + 1).astype(int)]
        # The gap above a heap of equal values, such as zeros, is worth a cut of its own.
        steps = np.union1d(percentiles, steps[1:][counts[:-1] > len(ordered) / 10])
    return [_roundest(low, high) for low, high in zip(steps[:-1].tolist(), steps[1:].tolist(), strict=True)]


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is above `low` and at most `high`; a last digit of 5 comes first."""
    coarsest = ceil(log10(max(abs(low), abs(high))))
    for power in range(min(coarsest, 308), max(coarsest - 16, -300), -1):
        for step in (10.0**power, 10.0**power / 2):
            # The nudge keeps 0.3 / 0.1 from falling short of 3.
            cut = round(floor(high / step + 1e-9) * step, 1 - power)
            if low < cut <= high:
                return cut + 0.0
    return high


def _extra_digits(feature: BinnedFeature) -> list[float]:
    """For each bin, the significant digits of its cut after the first; a last 5 counts as half."""
    spelled = ["" if feature.is_category else f"{v:.15e}".split("e")[0].strip("-0")[2:] for v in feature.values]
    return [0] * FIRST_NAMED + [len(digits) - digits.endswith("5") / 2 for digits in spelled]
