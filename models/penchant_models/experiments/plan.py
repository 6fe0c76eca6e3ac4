"""How many visitors and weeks a test needs, sized for the method that will read it."""

from dataclasses import dataclass
from functools import lru_cache
from math import ceil, sqrt

from scipy.special import ndtri, stdtrit

from penchant_models.errors import BadInput, Option
from penchant_models.experiments.bounds import always_valid, obrien_fleming, power
from penchant_models.experiments.config import MAX_DAYS, PLANNED_WEEKS, PlanConfig
from penchant_models.experiments.difference import MIN_EVENTS, MIN_UNITS
from penchant_models.experiments.report import Detectable, History, Plan, Window

USUAL_WEEKS = 4
"""The length assumed while traffic is unknown. Other lengths change the size by a few percent."""
LARGEST_LIFT = 100.0


def plan(config: PlanConfig, history: History | None = None) -> Plan:
    """What `config` states takes the place of what `history` shows."""
    test = _Test(config, history)
    knows_traffic = test.window(1).units is not None
    if config.mde is None and not knows_traffic:
        raise BadInput(
            f"Give the lift to find ({Option('mde')}), or {Option('daily_visitors')} to see what lift it can find.",
            "mde",
        )
    weeks = test.weeks_needed(config.mde) if config.mde is not None and knows_traffic else None
    sized_for = weeks or (PLANNED_WEEKS if knows_traffic and config.mde is not None else USUAL_WEEKS)
    window = test.window(sized_for)
    detectable = [test.detectable(week) for week in range(1, PLANNED_WEEKS + 1)] if knows_traffic else []
    result = Plan(
        unit=config.unit,
        method=test.method,
        is_rate=window.sd is None,
        baseline=window.mean,
        sd=sqrt(_variance(window, 0)),
        mde=config.mde,
        alpha=config.alpha,
        power=config.power,
        weeks=weeks,
        detectable=detectable,
        history=history,
    )
    if config.mde is None:
        return result.model_copy(update={"too_small": (detectable[-1].lift or LARGEST_LIFT) > 0.5})
    arms = test.arms(test.total(config.mde, sized_for, test.method))
    return result.model_copy(
        update={
            "per_arm": min(arms),
            "per_arm_fixed": min(test.arms(test.total(config.mde, sized_for, "fixed"))),
            "arms": arms,
            "total": sum(arms),
            "too_small": knows_traffic and (weeks is None or weeks > PLANNED_WEEKS),
        }
    )


@dataclass(frozen=True)
class _Test:
    config: PlanConfig
    history: History | None

    @property
    def method(self) -> str:
        return "fixed" if self.config.unit == "day" else self.config.method

    @property
    def shares(self) -> list[float]:
        return [weight / sum(self.config.weights) for weight in self.config.weights]

    def arms(self, total: float) -> list[int]:
        return [ceil(total * share - 1e-9) for share in self.shares]

    def window(self, weeks: int) -> Window:
        """What the test would enrol and see in so many weeks. A rate's has no `sd`."""
        config, days = self.config, 7 * weeks
        past = _extended(self.history.windows, days) if self.history else Window(days=days, units=None, mean=0, sd=None)
        mean, sd = config.baseline or past.mean, config.sd or past.sd
        if not mean:
            raise BadInput(
                f"Give the baseline ({Option('baseline')}), or a history or a placement to estimate it from.",
                "baseline",
            )
        if sd is None and (mean >= 1 or config.unit == "day" or (self.history and not self.history.is_rate)):
            raise BadInput(
                f"A baseline of {mean:g} needs its standard deviation ({Option('sd')}) per {config.unit}. "
                "Only a conversion "
                "rate per visitor, written as 5% or 0.05, does not.",
                "sd",
            )
        units = config.daily_visitors * days if config.daily_visitors else past.units
        units = days if config.unit == "day" else units and units * config.traffic
        return Window(days=days, units=units, mean=mean, sd=sd)

    def total(self, lift: float, weeks: int, method: str) -> float:
        """The units, in all arms together, at which the smallest arm's comparison has the planned power."""
        window, control, arm = self.window(weeks), self.shares[0], min(self.shares[1:])
        if abs(lift) < 1e-6:
            raise BadInput(f"A lift of 0 cannot be tested. Give the smallest worth finding ({Option('mde')}).", "mde")
        if window.sd is None and window.mean * (1 + lift) >= 1:
            hint = " As a share, 0.2 means 20% more." if lift >= 1 else ""
            raise BadInput(
                f"A lift of {lift:,.0%} would take a rate of {window.mean:.1%} to 100% or more.{hint}", "mde"
            )
        before, after = _variance(window, 0), _variance(window, lift)
        if self.config.sd is None and window.sd and window.sd > window.mean:
            after *= 1 + lift  # in a history where most spend nothing, more buyers also mean more variance
        welch = before / control + after / arm
        tested = max(welch, before / arm + after / control)  # as `difference` does: the larger of Welch and pooled
        tail = self.config.tail(len(self.shares) - 1)
        for_power = float(ndtri(self.config.power))
        for_bound = _drift(method, 7 * min(weeks, PLANNED_WEEKS), tail, self.config.power) - for_power
        total = (for_bound * sqrt(tested) + for_power * sqrt(welch)) ** 2 / (window.mean * lift) ** 2
        smaller = min(control, arm)
        least = MIN_UNITS if window.sd else 2 * MIN_EVENTS / min(window.mean, 1 - window.mean)
        total = max(total, least / smaller)
        if self.config.unit == "day":
            return _with_student(total, welch / (window.mean * lift) ** 2, smaller, tail, self.config.power)
        return total

    def weeks_needed(self, lift: float) -> int | None:
        fits = (weeks for weeks in range(1, MAX_DAYS // 7 + 1) if self._finds(lift, weeks))
        return next(fits, None)

    def detectable(self, weeks: int) -> Detectable:
        window = self.window(weeks)
        falling = (self.config.mde or 0) < 0
        low, high = 0.0, -0.99 if falling else LARGEST_LIFT if window.sd else min(0.999 / window.mean - 0.999, 100)
        if abs(high) < 1e-5 or not self._finds(high, weeks):
            return Detectable(weeks=weeks, units=int(window.units or 0), lift=None)
        while abs(high - low) > 1e-5:
            middle = (low + high) / 2
            low, high = (low, middle) if self._finds(middle, weeks) else (middle, high)
        return Detectable(weeks=weeks, units=int(window.units or 0), lift=high)

    def _finds(self, lift: float, weeks: int) -> bool:
        return self.total(lift, weeks, self.method) <= (self.window(weeks).units or 0)


def _extended(windows: list[Window], days: int) -> Window:
    """The window of that length. Past the history's end, new visitors keep arriving as they last did."""
    for window in windows:
        if window.days == days:
            return window
    last = windows[-1]
    before = windows[-2] if len(windows) > 1 else Window(days=0, units=0, mean=0, sd=None)
    if days < last.days:
        return last.model_copy(update={"units": (last.units or 0) * days / last.days})
    pace = ((last.units or 0) - (before.units or 0)) / (last.days - before.days)
    return last.model_copy(update={"units": (last.units or 0) + pace * (days - last.days)})


def _variance(window: Window, lift: float) -> float:
    """The variance of one unit's outcome."""
    if window.sd is None:
        return window.mean * (1 + lift) * (1 - window.mean * (1 + lift))
    return window.sd**2


def _with_student(total: float, per_squared_quantile: float, smaller: float, tail: float, wanted: float) -> float:
    """With few units the variance is itself uncertain, and Student's quantiles take the place of the normal's."""
    in_smaller = ceil(total * smaller - 1e-9)
    while True:
        freedom = 2 * in_smaller - 2
        if in_smaller / smaller >= per_squared_quantile * (stdtrit(freedom, wanted) - stdtrit(freedom, tail)) ** 2:
            return in_smaller / smaller
        in_smaller += 1 + in_smaller // 10**9


@lru_cache(maxsize=256)
def _drift(method: str, looks: int, tail: float, wanted: float) -> float:
    """The effect, in standard errors at the end, that daily looks find with the `wanted` power."""
    drift = float(ndtri(wanted) - ndtri(tail))
    if method == "fixed":
        return drift
    elapsed = [look / looks for look in range(1, looks + 1)]
    bounds = obrien_fleming(elapsed, elapsed, tail) if method == "sequential" else always_valid(elapsed, tail)
    # On the normal scale, power rises with the drift at a slope near 1, so the shortfall is the next step.
    for _ in range(4):
        drift += float(ndtri(wanted) - ndtri(power(bounds, elapsed, drift)))
    return drift
