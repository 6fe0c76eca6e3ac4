"""95% intervals, with the customer as the unit of sampling."""

import numpy as np

from penchant_models.estimates import Estimate
from penchant_models.lifetime.arrays import Numbers

Z = 1.959964


def around(value: float, standard_error: float, floor: float = -np.inf, ceiling: float = np.inf) -> Estimate:
    half = Z * standard_error
    return Estimate(value=value, low=max(value - half, floor), high=min(value + half, ceiling))


def mean_of(values: Numbers, floor: float = -np.inf) -> Estimate:
    return around(values.mean(), values.std() / max(len(values) - 1, 1) ** 0.5, floor)


def ratio_of(above: Numbers, below: Numbers, floor: float = -np.inf) -> Estimate | None:
    """The ratio of two sums, by the delta method. None when the lower sum is zero."""
    if not (total := below.sum()):
        return None
    ratio = above.sum() / total
    return around(ratio, (above - ratio * below).std() * len(below) ** 0.5 / total, floor)


def share_of(hits: float, trials: float) -> Estimate:
    """Wilson's interval."""
    centre = (hits + Z**2 / 2) / (trials + Z**2)
    half = Z * (hits * (trials - hits) / trials + Z**2 / 4) ** 0.5 / (trials + Z**2)
    return Estimate(value=hits / trials, low=max(centre - half, 0), high=min(centre + half, 1))
