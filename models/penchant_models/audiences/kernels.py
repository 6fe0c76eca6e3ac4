"""The inner step of the search: the best condition for one place in a rule, the rest of the rule staying as it is.

The only rows at stake are those that pass the clause's other conditions and that no other clause covers. One pass
tallies their gain and weight in every bin of every feature. Each threshold is then a running sum of bins, and the best
lists are the levels with the most or the least gain, so no condition is ever tried on the rows themselves.
"""

from math import log1p
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from penchant_models.arrays import Flags, Floats
from penchant_models.audiences.bins import AT_LEAST, FIRST_NAMED, IN, LOWEST, NOT_IN, UNDER
from penchant_models.compiling import kernel

MAX_LISTED = 8
# What one more listed value, or one more digit in a threshold, costs as a share of a condition.
DETAIL_COST = 0.2

Places = NDArray[np.intp]


class Goal(NamedTuple):
    """A rule is worth its rows' gain, less `price` for their weight, and less for its length and missing `reach`."""

    price: float
    condition_cost: float
    reach: float = 0.0
    stiffness: float = 0.0


@kernel
def worth(goal: Goal, gain: float, weight: float) -> float:
    """Values a rule before its conditions' cost. The reach's pull eases far away, since no rule may meet it."""
    return _profit(goal, gain, weight) - 0.2 * log1p(5 * goal.stiffness * (weight - goal.reach) ** 2)


@kernel
def _profit(goal: Goal, gain: float, weight: float) -> float:
    profit = gain - goal.price * weight
    if profit > 0 and 0 < goal.reach < weight:
        profit *= goal.reach / weight  # Rows past the reach earn nothing, however good.
    return profit


@kernel
def totals(rows: Places, gains: Floats, weights: Floats) -> tuple[float, float]:
    gain = weight = 0.0
    for row in rows:
        gain += gains[row]
        weight += weights[row]
    return gain, weight


@kernel
def tally(rows: Places, codes: NDArray[np.uint16], starts: Places, gains: Floats, weights: Floats) -> Floats:
    """The gain and the weight of `rows` in each bin, of shape (bins, 2)."""
    # One complex addition does both sums.
    sums = np.zeros(starts[-1], np.complex128)
    for row in rows:
        both = complex(gains[row], weights[row])
        for feature in range(codes.shape[1]):
            sums[np.uintp(starts[feature] + codes[row, feature])] += both
    return sums.view(np.float64).reshape(-1, 2)


@kernel
def best_test(
    sums: Floats,
    starts: Places,
    is_category: Flags,
    digits: Floats,
    covered: tuple[float, float],
    goal: Goal,
    tested: Flags,
    rank: int,
) -> Places:
    """The feature, operator and bins of the test that is worth most with the rows that other clauses cover.

    A `rank` above 0 passes over that many better features. A category that is `tested` gets no second list. The answer
    is empty if there is no test.
    """
    features = len(is_category)
    worths, tests = np.full(features, -np.inf), np.zeros((features, 2 + MAX_LISTED), np.intp)
    for at in range(features):
        own, tests[at, 0] = slice(starts[at], starts[at + 1]), at
        if not is_category[at]:
            worths[at], tests[at, 1], tests[at, 2] = _best_cut(sums[own], digits[own], covered, goal)
        elif not tested[at]:
            worths[at], tests[at, 1] = _best_list(sums[own], covered, goal, tests[at, 2:])
    for _ in range(rank % features):
        worths[worths.argmax()] = -np.inf
    best = worths.argmax()
    return tests[best, : 0 if worths[best] == -np.inf else 2 + np.count_nonzero(tests[best, 2:])]


@kernel
def _best_cut(sums: Floats, digits: Floats, covered: tuple[float, float], goal: Goal) -> tuple[float, int, int]:
    all_gain, all_weight = _present(sums)
    best = (-np.inf, AT_LEAST, 0)
    gain = weight = 0.0
    for cut in range(FIRST_NAMED, len(sums)):
        gain += sums[cut - 1, 0]
        weight += sums[cut - 1, 1]
        cost = goal.condition_cost * DETAIL_COST * digits[cut]
        at_least = (AT_LEAST, covered[0] + all_gain - gain, covered[1] + all_weight - weight)
        under = (UNDER, covered[0] + gain, covered[1] + weight)
        for op, side_gain, side_weight in (at_least, under):
            # No rule is worth more than its profit, which spares most cuts the logarithm.
            if _profit(goal, side_gain, side_weight) - cost > best[0]:
                value = worth(goal, side_gain, side_weight) - cost
                best = (value, op, cut) if value > best[0] else best
    return best


@kernel
def _best_list(sums: Floats, covered: tuple[float, float], goal: Goal, best_bins: Places) -> tuple[float, int]:
    """Grows an `in` list from no rows and a `not_in` list from all rows, each by the level with the most profit."""
    all_gain, all_weight = _present(sums)
    best, best_op = -np.inf, IN
    for op, sign, gain, weight in ((IN, 1, 0.0, 0.0), (NOT_IN, -1, all_gain, all_weight)):
        listed = np.zeros(MAX_LISTED, np.intp)
        free = np.ones(len(sums), np.bool_)
        for length in range(MAX_LISTED):
            level = _most_profitable(sums, free, sign, goal.price)
            if not level:
                break
            listed[length], free[level] = level, False
            gain += sign * sums[level, 0]
            weight += sign * sums[level, 1]
            value = worth(goal, covered[0] + gain, covered[1] + weight) - goal.condition_cost * DETAIL_COST * length
            # Of two lists that select the same rows, `in` is the plainer.
            if value > best + 1e-12:
                best, best_op = value, op
                for place in range(MAX_LISTED):
                    best_bins[place] = listed[place]
    return best, best_op


@kernel
def _most_profitable(sums: Floats, free: Flags, sign: int, price: float) -> int:
    best, best_level = -np.inf, 0
    for level in range(FIRST_NAMED, len(sums)):
        profit = sign * (sums[level, 0] - price * sums[level, 1])
        if profit > best and free[level] and sums[level, 1] > 0:
            best, best_level = profit, level
    return best_level


@kernel
def _present(sums: Floats) -> tuple[float, float]:
    gain = weight = 0.0
    for place in range(LOWEST, len(sums)):
        gain += sums[place, 0]
        weight += sums[place, 1]
    return gain, weight
