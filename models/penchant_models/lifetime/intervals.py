"""95% intervals, with the customer as the unit of sampling."""

import numpy as np

from penchant_models.arrays import Numbers
from penchant_models.estimates import Z_95, Estimate


def around(value: float, standard_error: float, floor: float = -np.inf, ceiling: float = np.inf) -> Estimate:
    half = Z_95 * standard_error
    return Estimate(value=value, low=max(value - half, floor), high=min(value + half, ceiling))


def mean_of(values: Numbers, floor: float = -np.inf) -> Estimate:
    return around(values.mean(), values.std() / max(len(values) - 1, 1) ** 0.5, floor)


def ratio_of(above: Numbers, below: Numbers, floor: float = -np.inf) -> Estimate | None:
    """The ratio of two sums, by the delta method. None when the lower sum is zero."""
    if not (total := below.sum()):
        return None
    ratio = above.sum() / total
    return around(ratio, (above - ratio * below).std() * len(below) ** 0.5 / total, floor)
