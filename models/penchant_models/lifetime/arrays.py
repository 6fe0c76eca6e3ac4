"""The sums and units that the lifetime modules share. Dates are days since 1970; models count time in weeks."""

from datetime import date, timedelta
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from penchant_models.arrays import Flags, Floats, Ints, Numbers

Signs: TypeAlias = NDArray[np.int8]

WEEK_DAYS = 7
YEAR_DAYS = 365
_EPOCH = date(1970, 1, 1)


def to_day(when: date) -> int:
    return (when - _EPOCH).days


def to_date(day: int) -> date:
    return _EPOCH + timedelta(days=int(day))


def dot(left: Numbers, right: Numbers) -> float:
    """Within `one_blas_thread`, the last digits do not depend on the number of cores."""
    return float(left.dot(right))


def sum_by(group: Ints, amounts: Numbers, groups: int = 0) -> Floats:
    return np.bincount(group, amounts, groups).astype(np.float64, copy=False)


def run_starts(ordered: Numbers) -> Flags:
    """Marks each element that differs from the one before it."""
    starts = np.ones(len(ordered), np.bool_)
    np.not_equal(ordered[1:], ordered[:-1], out=starts[1:])
    return starts


def sorting_order(keys: Ints) -> Ints:
    """Gives the order that sorts keys of 0 or more. If each has room for its row number, a plain sort is far faster."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        return np.argsort(keys)
    return np.sort(keys << bits | np.arange(len(keys))) & ((1 << bits) - 1)


def distinct(small: Ints) -> tuple[Ints, Ints]:
    """The distinct values of an array of small counts, and where each element is among them, without a sort."""
    present = np.bincount(small) > 0
    return np.flatnonzero(present), (np.cumsum(present) - 1)[small]
