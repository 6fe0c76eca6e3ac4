"""Whether the two sides of a rule meet more often than chance would have them."""

import math

import numpy as np

from penchant_models.arrays import Floats
from penchant_models.baskets.baskets import Counts
from penchant_models.compiling import kernel

REMEMBERED = 1 << 14


def adjust(p_values: Floats, tested: int, correction: str) -> Floats:
    """Correct for `tested` rules, of which these are some. The rest are taken to have a p-value of 1."""
    if correction == "none":
        return p_values
    if correction == "bonferroni":
        return np.minimum(p_values * tested, 1)
    worst_first = np.argsort(-p_values)
    adjusted = np.empty_like(p_values)
    adjusted[worst_first] = np.minimum.accumulate(p_values[worst_first] * tested / np.arange(len(p_values), 0, -1))
    return np.minimum(adjusted, 1)


@kernel
def p_values(both: Counts, left: Counts, right: Counts, baskets: int, exact: bool) -> Floats:
    """Fisher's one-sided or the chi-square p-value of each rule, from the baskets that hold its sides.

    Neighbouring rules often have the same three counts, so the last rule with each hash of them is remembered.
    """
    result = np.empty(len(both))
    last_like = np.full(REMEMBERED, -1, np.int64)
    log_factorials = np.zeros(baskets + 1)
    for rule in range(len(both)):
        slot = (both[rule] * 7919 + left[rule] * 613 + right[rule]) % REMEMBERED
        like = last_like[slot]
        if like >= 0 and both[like] == both[rule] and left[like] == left[rule] and right[like] == right[rule]:
            result[rule] = result[like]
        elif exact:
            result[rule] = _fisher(both[rule], left[rule], right[rule], baskets, log_factorials)
        else:
            result[rule] = _chi_square(both[rule], left[rule], right[rule], baskets)
        last_like[slot] = rule
    return result


@kernel
def _fisher(both: int, left: int, right: int, baskets: int, log_factorials: Floats) -> float:
    """Sum the hypergeometric tail that leads away from the mean, where terms soon vanish."""
    upper = both * baskets > left * right
    if upper:
        rising, falling = (both, baskets - left - right + both), (left - both, right - both)
    else:
        rising, falling = (left - both + 1, right - both + 1), (both - 1, baskets - left - right + both - 1)
        if min(falling) < 0:
            return 1.0
    log_chance = 0.0
    for margin in (left, right, baskets - left, baskets - right):
        log_chance += _log_factorial(margin, log_factorials)
    for cell in (baskets, rising[0], rising[1], falling[0], falling[1]):
        log_chance -= _log_factorial(cell, log_factorials)
    term = total = 1.0
    step = 0
    while term > 1e-14 * total:
        term *= (falling[0] - step) * (falling[1] - step) / ((rising[0] + step + 1) * (rising[1] + step + 1))
        total += term
        step += 1
    tail = math.exp(log_chance) * total
    return min(tail, 1.0) if upper else 1 - tail


@kernel
def _log_factorial(number: int, known: Floats) -> float:
    if not known[number]:
        known[number] = math.lgamma(number + 1.0)
    return float(known[number])


@kernel
def _chi_square(both: int, left: int, right: int, baskets: int) -> float:
    margins = float(left) * right * (baskets - left) * (baskets - right)
    statistic = baskets * float(both * baskets - left * right) ** 2 / margins if margins else 0.0
    return math.erfc(math.sqrt(statistic / 2))
