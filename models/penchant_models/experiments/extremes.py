"""The cap that keeps a few extreme amounts, such as an order that was sent in cents, from deciding anything.

This is winsorising, but only of what lies far beyond the rest, so ordinary data is left exactly as it is.
"""

import math

import numpy as np
from numpy.typing import NDArray

from penchant_models.experiments.report import Capped

MIN_AMOUNTS = 20
TOP_SHARE, TOP_COUNT = 0.01, 4
FAR = 4


def cap_of(amounts: NDArray[np.float64]) -> float | None:
    """The largest size that is not extreme, or None if no amount is extreme. Zeros and signs play no part.

    An amount is extreme if it is over `FAR` times the least of the top ones: the top 1%, and at least four. The cap is
    rounded up to two digits, so that it seldom moves as amounts are added.
    """
    sizes = np.abs(amounts[amounts != 0])
    if len(sizes) < MIN_AMOUNTS:
        return None
    top = max(TOP_COUNT, math.ceil(TOP_SHARE * len(sizes)))
    ordinary = sizes[sizes <= FAR * np.partition(sizes, -top)[-top]]
    if len(ordinary) == len(sizes):
        return None
    largest = float(ordinary.max())
    step = 10.0 ** (math.floor(math.log10(largest)) - 1)
    return float(f"{math.ceil(round(largest / step, 6)) * step:.2g}")


def capped(metric: str, totals: NDArray[np.float64]) -> Capped | None:
    """What the cap takes from the visitors' `totals`. They are those of all arms together, so it favours none."""
    if (cap := cap_of(totals)) is None:
        return None
    beyond = np.abs(totals[np.abs(totals) > cap])
    return Capped(metric=metric, cap=cap, visitors=len(beyond), largest=beyond.max()) if len(beyond) else None
