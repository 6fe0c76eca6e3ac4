"""What shipping an arm may be worth. Effects wear off, so each scenario lets the measured one decay."""

from math import log
from typing import Literal

from penchant_models.errors import NoSignal
from penchant_models.estimates import Estimate
from penchant_models.experiments.config import ProjectionConfig
from penchant_models.experiments.report import Comparison, Projection, Scenario

YEAR_DAYS = 365


def project(
    revenue: Comparison,
    daily_visitors: float,
    config: ProjectionConfig,
    source: Literal["test", "holdback"] = "test",
) -> Projection:
    """Projects a comparison of revenue per visitor. `config.daily_visitors`, if set, replaces the traffic observed."""
    if revenue.difference is None or revenue.low is None or revenue.high is None:
        raise NoSignal(f"There are too few purchases to say what {revenue.arm} is worth.")
    per_visitor = Estimate(value=revenue.difference, low=revenue.low, high=revenue.high)
    visitors = config.daily_visitors or daily_visitors
    daily = scaled(per_visitor, visitors)
    scenarios = [
        Scenario(
            half_life_days=half_life,
            months=_periods(daily, half_life, 12),
            quarters=_periods(daily, half_life, 4),
            year=_periods(daily, half_life, 1)[0],
        )
        for half_life in config.half_lives_days
    ]
    return Projection(
        arm=revenue.arm, source=source, per_visitor=per_visitor, daily_visitors=visitors, scenarios=scenarios
    )


def scaled(amount: Estimate, factor: float) -> Estimate:
    return Estimate(value=amount.value * factor, low=amount.low * factor, high=amount.high * factor)


def _periods(daily: Estimate, half_life_days: float, count: int) -> list[Estimate]:
    """A year in `count` equal parts, each the integral of the daily amount as it decays."""
    left = [0.5 ** (YEAR_DAYS * part / count / half_life_days) for part in range(count + 1)]
    return [scaled(daily, (left[part] - left[part + 1]) * half_life_days / log(2)) for part in range(count)]
