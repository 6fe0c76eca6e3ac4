"""Means and shares, with their intervals."""

from math import sqrt
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from penchant_models.config import Strict

Z_95 = 1.959963984540054


class Estimate(Strict):
    """A mean with its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, values: NDArray[Any], groups: NDArray[Any], least: float = 0.0, most: float = 1.0) -> Self:
        """The mean of values that lie between `least` and `most`, with an interval that allows for few groups."""
        from scipy.special import stdtrit

        distinct, numbers = np.unique(groups, return_inverse=True)
        mean, error = mean_and_error(values, numbers)
        if (count := len(distinct)) < 2:
            return cls(value=mean, low=least, high=most)
        margin = stdtrit(count - 1, 0.975) * error * sqrt(count / (count - 1))
        margin = margin or 3 / count  # the rule of three, when every value is the same
        return cls(value=mean, low=max(mean - margin, least), high=min(mean + margin, most))

    @classmethod
    def of_share(cls, share: float, rows: float, **fields: Any) -> Self:
        low, high = wilson(share, rows)
        return cls(value=share, low=low, high=high, **fields)


def mean_and_error(values: NDArray[Any], groups: NDArray[np.intp]) -> tuple[float, float]:
    """The mean and its standard error, when each group, numbered from 0, is one draw (Liang and Zeger 1986)."""
    mean = float(np.mean(values, dtype=np.float64))
    surpluses = np.bincount(groups, values - mean)
    return mean, sqrt(surpluses @ surpluses) / len(values)


def wilson(share: float, rows: float, z: float = Z_95) -> tuple[float, float]:
    """The ends of Wilson's (1927) interval, which holds the share despite rounding. `rows` need not be whole."""
    slack = z**2 / rows
    centre = (share + slack / 2) / (1 + slack)
    half = sqrt(slack * share * (1 - share) + slack**2 / 4) / (1 + slack)
    return max(min(centre - half, share), 0.0), min(max(centre + half, share), 1.0)
