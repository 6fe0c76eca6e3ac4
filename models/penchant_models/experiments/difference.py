"""The difference between an arm and the control, and its interval.

Equal arms get Welch's test. Unequal arms get the larger of Welch's variance and the pooled one, since each fails on
its own: Welch's when the small arm happens to have few conversions, the pooled one when it holds a very large order.

CUPED is from Deng, Xu, Kohavi and Walker (2013), "Improving the sensitivity of online controlled experiments".
"""

from dataclasses import dataclass
from math import sqrt
from typing import NamedTuple

from scipy.special import stdtr, stdtrit

from penchant_models.experiments.moments import Moments, total
from penchant_models.experiments.report import Effect

MIN_UNITS = 5
MIN_EVENTS = 5
UNEQUAL = 1.1
_ROUNDING = 1e-12


class _Side(NamedTuple):
    mean: float
    variance: float
    """The variance of the mean."""


@dataclass(frozen=True, slots=True)
class Difference:
    control: _Side
    arm: _Side
    degrees_of_freedom: float
    variance_removed: float

    @property
    def value(self) -> float:
        return self.arm.mean - self.control.mean

    @property
    def error(self) -> float:
        return sqrt(self.control.variance + self.arm.variance)

    def chance_above(self, sign: int) -> float:
        """The one-sided p-value of a single look, for a rise (sign 1) or a fall (−1)."""
        return float(stdtr(self.degrees_of_freedom, -sign * self.value / self.error))

    def effect(self, tail: float) -> Effect:
        """Gives the effect with an interval that leaves `tail` on each side."""
        quantile = -float(stdtrit(self.degrees_of_freedom, tail))
        lift_low, lift_high = self._lift_interval(quantile)
        return Effect(
            difference=self.value,
            low=self.value - quantile * self.error,
            high=self.value + quantile * self.error,
            lift=self.value / self.control.mean if self.control.mean > 0 else None,
            lift_low=lift_low,
            lift_high=lift_high,
            variance_removed=self.variance_removed,
        )

    def _lift_interval(self, quantile: float) -> tuple[float | None, float | None]:
        """Fieller's interval for a ratio. It excludes no lift exactly when the difference's interval excludes zero."""
        a = self.control.mean**2 - quantile**2 * self.control.variance
        if a <= 0 or self.control.mean <= 0:
            return None, None
        b = self.control.mean * self.arm.mean
        reach = sqrt(max(b**2 - a * (self.arm.mean**2 - quantile**2 * self.arm.variance), 0))
        return (b - reach) / a - 1, (b + reach) / a - 1


def difference(control: Moments, arm: Moments) -> Difference | None:
    """None when there is too little data for the normal approximation, or no variation at all."""
    both = total((control, arm))
    if not _enough(control, arm, both):
        return None
    (control_mean, control_squares), (arm_mean, arm_squares) = _adjusted(control, arm, both)
    squares = control_squares + arm_squares
    if squares <= _ROUNDING * both.yy:
        return None
    of_control, of_arm = control_squares / (control.n - 1) / control.n, arm_squares / (arm.n - 1) / arm.n
    welch = of_control + of_arm
    pooled = squares / (both.n - 2) * (1 / control.n + 1 / arm.n)
    widen = max(pooled / welch, 1) if max(control.n, arm.n) > UNEQUAL * min(control.n, arm.n) else 1
    return Difference(
        _Side(control_mean, of_control * widen),
        _Side(arm_mean, of_arm * widen),
        degrees_of_freedom=welch**2 / (of_control**2 / (control.n - 1) + of_arm**2 / (arm.n - 1)),
        variance_removed=1 - squares / (control.squares + arm.squares),
    )


def _enough(control: Moments, arm: Moments, both: Moments) -> bool:
    """Events are counted as expected under no effect, so that an arm that sells nothing can still be stopped."""
    smaller = min(control.n, arm.n)
    events = min(both.nonzero, both.n - both.nonzero) if both.is_flag else both.nonzero
    return smaller >= MIN_UNITS and control.nonzero > 0 and events * smaller >= MIN_EVENTS * both.n


def _adjusted(control: Moments, arm: Moments, both: Moments) -> list[tuple[float, float]]:
    """Each side's mean and squared deviations after CUPED. A missing covariate counts as the mean covariate."""
    centre = both.x / both.known if both.known else 0
    sides = [(side, *_covariate(side, centre)) for side in (control, arm)]
    spread = sum(squares for _, _, squares, _ in sides)
    slope = sum(cross for _, _, _, cross in sides) / spread if spread > _ROUNDING * both.xx else 0
    return [
        (side.y / side.n - slope * mean, max(side.squares - 2 * slope * cross + slope**2 * squares, 0))
        for side, mean, squares, cross in sides
    ]


def _covariate(side: Moments, centre: float) -> tuple[float, float, float]:
    """The mean of x − centre, its squared deviations, and its products with the deviations of y."""
    x = side.x - centre * side.known
    xx = side.xx - 2 * centre * side.x + centre**2 * side.known
    xy = side.xy - centre * side.y_known
    return x / side.n, xx - x**2 / side.n, xy - x * side.y / side.n
