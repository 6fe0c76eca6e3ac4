"""The reach, rate and lift of a group of rows, with intervals."""

from math import exp, hypot, log
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from penchant_models.arrays import Flags
from penchant_models.audiences.labelled import Outcomes
from penchant_models.audiences.report import Measure
from penchant_models.estimates import wilson


class Share(NamedTuple):
    value: float
    low: float
    high: float


def share_of(flags: Flags, rows: Outcomes, confidence: float = 0.95) -> Share | None:
    """The weighted share of true flags, with Wilson's interval; None without rows.

    The sample size is Kish's effective one, or less where the rows of a group resemble each other.
    """
    total = float(rows.weights.sum())
    if total == 0:
        return None
    share, parts = min(float(rows.weights[flags].sum()) / total, 1.0), rows.weights / total
    spread = float((parts**2).sum())
    if 0 < share < 1:
        surpluses = parts * (flags - share)
        spread *= max(1.0, float((np.bincount(rows.groups, surpluses) ** 2).sum() / (surpluses**2).sum()))
    return Share(share, *wilson(share, 1 / spread, NormalDist().inv_cdf((1 + confidence) / 2)))


def measure_group(group: Flags, rows: Outcomes, confidence: float = 0.95) -> Measure:
    """The rows in `group` against all rows, of which there must be some."""
    reach = share_of(group, rows, confidence)
    assert reach is not None
    inside = share_of(rows.bought[group], rows.among(group), confidence)
    outside = share_of(rows.bought[~group], rows.among(~group), confidence)
    rate, rate_low, rate_high = inside or (None, None, None)
    lift, lift_low, lift_high = _lift(reach.value, inside, outside) or (None, None, None)
    return Measure(
        rows=int(group.sum()),
        reach=reach.value,
        reach_low=reach.low,
        reach_high=reach.high,
        rate=rate,
        rate_low=rate_low,
        rate_high=rate_high,
        lift=lift,
        lift_low=lift_low,
        lift_high=lift_high,
    )


def _lift(reach: float, inside: Share | None, outside: Share | None) -> Share | None:
    """The group is part of the average that it is compared with, so the interval comes from its rate over that of the
    rows outside, which are independent of it: Zou and Donner's (2008) MOVER, on the log of the ratio.
    """
    if inside is None or not (inside.value or (outside and outside.value)):
        return None
    if outside is None:
        return Share(1.0, 1.0, 1.0)

    def lift(rate_inside: float, rate_outside: float) -> float:
        return rate_inside / (reach * rate_inside + (1 - reach) * rate_outside)

    value = lift(inside.value, outside.value)
    if not (inside.low and outside.low):
        return Share(value, lift(inside.low, outside.high), lift(inside.high, outside.low))
    down = hypot(log(inside.value / inside.low), log(outside.high / outside.value))
    up = hypot(log(inside.high / inside.value), log(outside.value / outside.low))
    return Share(value, lift(inside.value / exp(down), outside.value), lift(inside.value * exp(up), outside.value))
