"""Fair comparisons of arms whose chances moved.

Each visitor is weighed by one over their journalled chance, so that every arm stands for the same people in the same
weeks. For a pair of arms, a stretch of time also counts by how well both were covered then, which keeps the rare
visitors of an arm at its floor from swamping the rest (Hadad, Hirshberg, Zhan, Wager and Athey 2021, "Confidence
intervals for policy evaluation in adaptive experiments").
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from penchant_models.arrays import Flags, Floats
from penchant_models.estimates import Estimate
from penchant_models.experiments.bounds import always_valid
from penchant_models.experiments.config import Monitoring
from penchant_models.experiments.difference import Difference, difference
from penchant_models.experiments.moments import Moments
from penchant_models.experiments.traffic import Stakes, Traffic, recent_mean

TIGHTEST_SHARE = 0.1
"""Once traffic has moved, evidence grows slowly. So bounds are tightest at this share of the expected visitors."""


class Contest(NamedTuple):
    """Two arms' weighed sums, each with as many visitors as would give its mean the same variance unweighed."""

    control: Moments
    arm: Moments

    def difference(self) -> Difference | None:
        """Also where the control has no outcome at all, as is usual for a guardrail."""
        if found := difference(self.control, self.arm):
            return found
        reversed_ = difference(self.arm, self.control)
        return reversed_ and replace(reversed_, control=reversed_.arm, arm=reversed_.control)

    def bound(self, config: Monitoring, tail: float) -> float:
        """The standard errors on each side of an interval that holds at every look."""
        return _bound(4 / (1 / self.control.n + 1 / self.arm.n), config, tail)


class Pair:
    """The visitors of two arms, weighed against each other."""

    def __init__(self, traffic: Traffic, control: int, arm: int) -> None:
        rarity = traffic.rarity[:, control] + traffic.rarity[:, arm]
        both_open = (traffic.chances[:, control] > 0) & (traffic.chances[:, arm] > 0)
        cover = 1 / np.maximum(recent_mean(rarity, rarity[:1].sum()), 1)
        self._traffic, self._rows = traffic, [np.flatnonzero((traffic.arms == a) & both_open) for a in (control, arm)]
        self._weights = [cover[rows] * traffic.rarity[rows, traffic.arms[rows]] for rows in self._rows]

    def contest(self, metric: str, among: Flags | None = None) -> Contest:
        return self.contests(metric, np.zeros(len(self._traffic), np.intp) if among is None else 1 - among, 1)[0]

    def contests(self, metric: str, looks: NDArray[np.intp], count: int) -> list[Contest]:
        """The contest at each of `count` looks. A visitor counts from their own look on."""
        sides = (self._side(metric, *side, looks, count) for side in zip(self._rows, self._weights, strict=True))
        return list(map(Contest, *sides))

    def _side(
        self, metric: str, rows: NDArray[np.intp], weights: Floats, looks: NDArray[np.intp], count: int
    ) -> list[Moments]:
        def sums(*columns: Floats) -> Floats:
            return np.array([np.bincount(looks[rows], weights * each, count)[:count] for each in columns]).cumsum(1)

        y = self._traffic.outcomes[metric][rows]
        columns = [np.ones(len(y)), (y != 0) * 1.0, y, y * y]
        if self._traffic.covariate is not None:
            known, x = ~np.isnan(self._traffic.covariate[rows]) * 1.0, np.nan_to_num(self._traffic.covariate[rows])
            columns += [known, x, x * x, x * y, known * y]
        weighed, (squared, of_y, of_yy) = sums(*columns), sums(weights, weights * y, weights * y * y)
        means = weighed / np.maximum(weighed[0], 1e-300)
        # Heavy weights may fall on the visitors who vary most, as under a personal policy.
        variance, of_the_heavy = means[3] - means[2] ** 2, of_yy - 2 * means[2] * of_y + means[2] ** 2 * squared
        spread = np.maximum(
            squared, np.divide(of_the_heavy, variance, out=0.0 * squared, where=variance > 1e-9 * means[3])
        )
        return [Moments(*each) for each in (means * weighed[0] ** 2 / np.maximum(spread, 1e-300)).T.tolist()]


def earned_over(traffic: Traffic, stakes: Stakes, other: Floats, config: Monitoring) -> Estimate:
    """What the visitors earned in all beyond what they would have under the `other` chances. It holds at every look."""
    gains = traffic.gains(stakes)
    left, weights = gains - recent_mean(gains, 0), other * traffic.rarity
    excess = left * (1 - weights[traffic.given])
    value = excess.sum() - ((traffic.chances - other) @ stakes.costs).sum()
    # The rare outcomes of an arm at its floor may not have come yet, so the variance is no less than is to be expected.
    information = max(((weights * other).sum(axis=1) - 1).sum(), 0)
    error = np.sqrt(max(excess @ excess, information * left.var()))
    margin = error * _bound(max(information, 1), config, config.alpha / 2)
    return Estimate(value=value, low=value - margin, high=value + margin)


def _bound(visitors: float, config: Monitoring, tail: float) -> float:
    return always_valid([visitors / (TIGHTEST_SHARE * config.expected_visitors)], tail)[0]
