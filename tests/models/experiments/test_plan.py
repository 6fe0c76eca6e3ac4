from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import stats

from penchant_models.errors import BadInput
from penchant_models.experiments.config import HistoryConfig, PlanConfig
from penchant_models.experiments.history import summarise
from penchant_models.experiments.plan import plan

MONDAY = date(2026, 3, 2)
COLUMNS = HistoryConfig(date="day", metric="y")


def planned(history=None, **options):
    return plan(PlanConfig(**options), history)


def visits(days=56, weekday=2000, weekend=900, odd=None, seed=0):
    """5% buy. `odd` gives some days another number of visits and rate."""
    random = np.random.default_rng(seed)
    frames = []
    for day in range(days):
        count, rate = (odd or {}).get(day, (weekend if day % 7 > 4 else weekday, 0.05))
        frames.append(pl.DataFrame({"y": random.random(count) < rate}).with_columns(day=MONDAY + timedelta(day)))
    return pl.concat(frames)


def test_a_single_look_is_sized_as_in_the_textbooks():
    z = stats.norm.ppf
    assert planned(baseline=0.05, mde=0.2).per_arm_fixed == np.ceil(
        (z(0.975) + z(0.8)) ** 2 * (0.05 * 0.95 + 0.06 * 0.94) / 0.01**2
    )
    revenue = planned(baseline=4, sd=20, mde=0.1, one_sided=True, power=0.9, method="fixed")
    assert revenue.per_arm == revenue.per_arm_fixed == np.ceil(2 * (z(0.95) + z(0.9)) ** 2 * 20**2 / 0.4**2)


def test_daily_looks_more_arms_and_uneven_splits_cost_visitors():
    sizes = [
        planned(baseline=0.05, mde=0.2, **options)
        for options in ({"method": "fixed"}, {}, {"weights": (1, 1, 1)}, {"method": "always_valid"})
    ]
    assert sizes[0].per_arm < sizes[1].per_arm < 1.07 * sizes[0].per_arm < sizes[2].per_arm < sizes[3].per_arm
    uneven = planned(baseline=0.05, mde=0.2, weights=(9, 1))
    assert uneven.arms[0] == pytest.approx(9 * uneven.arms[1], abs=9)
    assert uneven.total > 2.5 * sizes[1].total


@pytest.mark.parametrize("mde", [0.12, -0.12])
def test_the_weeks_are_the_first_whose_detectable_lift_is_small_enough(mde):
    result = planned(baseline=0.05, mde=mde, daily_visitors=4000, traffic=0.4)
    assert result.weeks == min(row.weeks for row in result.detectable if abs(row.lift) <= 0.12)
    assert 7 * (result.weeks - 1) * 1600 < result.total <= 7 * result.weeks * 1600
    assert ([row.weeks for row in result.detectable], result.too_small) == (list(range(1, 9)), False)


def test_little_traffic_is_too_small_to_test():
    result = planned(baseline=0.05, mde=0.1, daily_visitors=2)
    assert (result.too_small, result.weeks, result.detectable[0].lift) == (True, None, None)


def test_a_test_of_days_has_the_power_of_students_test():
    days = planned(baseline=1000, sd=100, mde=0.1, unit="day")

    def power_of(per_arm):
        return stats.nct.sf(stats.t.isf(0.025, 2 * per_arm - 2), 2 * per_arm - 2, np.sqrt(per_arm / 2))

    assert power_of(days.per_arm - 1) < 0.8 <= power_of(days.per_arm)
    assert (days.method, days.weeks) == ("fixed", 5)


def test_anomalous_days_are_left_out_but_weekends_are_not():
    history = summarise(visits(odd={10: (20_000, 0.001), 30: (2000, 0.25), 44: (100, 0.05)}), COLUMNS)
    assert [(day.day - MONDAY).days for day in history.days if day.anomalous] == [10, 30, 44]
    result = planned(history, mde=0.1)
    assert (result.is_rate, result.baseline) == (True, pytest.approx(0.05, abs=0.002))
    assert result.detectable[0].units == pytest.approx(5 * 2000 + 2 * 900, rel=0.02)
    assert history.daily_spread == pytest.approx(0.115, abs=0.03)


def test_the_daily_spread_is_never_taken_for_the_effect():
    result = planned(summarise(visits(days=14), COLUMNS))
    assert (result.mde, result.per_arm, len(result.detectable)) == (None, None, 8)


def test_days_with_a_large_order_stay_in_the_variance():
    frame = visits(days=28)
    revenue = frame["y"].to_numpy() * np.random.default_rng(1).lognormal(3, 2, frame.height)
    history = summarise(frame.with_columns(y=revenue), COLUMNS)
    assert not any(day.anomalous for day in history.days)
    assert history.windows[0].sd == pytest.approx(revenue.std(ddof=1))


def test_returning_visitors_do_not_add_up_week_by_week():
    frame = visits(days=28, weekend=2000)
    frame = frame.with_columns(id=np.random.default_rng(2).integers(0, 20_000, frame.height))
    result = planned(summarise(frame, HistoryConfig(date="day", metric="y", visitor="id")))
    distinct = [20_000 * (1 - np.exp(-14_000 * weeks / 20_000)) for weeks in (1, 2, 3, 4)]
    assert [row.units for row in result.detectable[:4]] == pytest.approx(distinct, rel=0.02)
    assert result.baseline == pytest.approx(frame.group_by("id").agg(pl.col("y").any())["y"].mean())


def test_days_without_visits_lower_the_traffic():
    weekdays_only = summarise(visits(days=29, weekday=100, weekend=0), COLUMNS)
    assert weekdays_only.windows[0].units == pytest.approx(7 * 2100 / 29)


def test_a_row_a_day_gives_the_same_plan_as_its_visits_or_a_plan_in_days():
    daily = visits().group_by("day").agg(pl.col("y").sum(), visitors=pl.len())
    from_days = planned(summarise(daily, HistoryConfig(date="day", metric="y", visitors="visitors")), mde=0.1)
    assert from_days.arms == planned(summarise(visits(), COLUMNS), mde=0.1).arms
    in_days = planned(summarise(daily, COLUMNS, "day"), mde=0.2, unit="day")
    assert (in_days.baseline, in_days.sd) == pytest.approx((daily["y"].mean(), daily["y"].std()))
    with pytest.raises(BadInput, match="one row a day"):
        summarise(daily, COLUMNS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mde": 0.2}, "Give the baseline"),
        ({"baseline": 0.05}, "Give the lift"),
        ({"baseline": 5, "mde": 0.2}, "5% or 0.05"),
        ({"baseline": 0.05, "mde": 20}, "0.2 means 20%"),
        ({"baseline": 0.95, "mde": 0.1}, "of 10% would take a rate of 95.0% to 100% or more.$"),
        ({"baseline": 0.05, "mde": 0}, "cannot be tested"),
    ],
)
def test_bad_figures_are_named(options, message):
    with pytest.raises(BadInput, match=message):
        planned(**options)
