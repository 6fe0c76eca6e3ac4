from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from penchant_models.errors import BadInput, NoSignal
from penchant_models.lifetime.fit import fit
from penchant_models.lifetime.simulate import Population, simulate_purchases


def test_the_holdout_is_a_fit_on_the_earlier_days_scored_by_brute_force(log, config, fitted):
    holdout = fitted.report.holdout
    assert (holdout.start, holdout.days) == (date(2026, 7, 3), 182)
    earlier = fit(log.filter(pl.col("timestamp") < holdout.start), config(horizon_days=182))
    assert holdout.parameters == earlier.report.parameters

    day = pl.col("timestamp").dt.date()
    repeats = day.filter(day > day.min()).unique()
    counts = log.group_by("customer_id").agg(
        actual=(repeats >= holdout.start).sum(),
        last_period=repeats.is_between(holdout.start - timedelta(182), holdout.start, closed="left").sum(),
    )
    rows = earlier.values.join(counts.cast({"actual": float, "last_period": float}), on="customer_id")
    missed = (rows["expected_purchases"] - rows["actual"]).abs()
    assert (holdout.actual, holdout.predicted) == pytest.approx(
        (rows["actual"].sum(), rows["expected_purchases"].sum())
    )
    assert holdout.errors.absolute.value == pytest.approx(missed.mean())
    assert holdout.errors.relative.value == pytest.approx(missed.sum() / rows["actual"].sum())
    assert holdout.baseline.absolute.value == pytest.approx((rows["last_period"] - rows["actual"]).abs().mean())
    assert holdout.by_frequency[1].actual.value == pytest.approx(rows.filter(frequency=1)["actual"].mean())
    assert holdout.by_bin[0].predicted == pytest.approx(rows.filter(value_bin="high")["clv"].mean())

    four_weeks = fit(log, config(as_of=holdout.start - timedelta(1), horizon_days=28)).values["expected_purchases"]
    forecast = [week.predicted for week in holdout.weeks if week.in_holdout]
    assert sum(forecast[:4]) == pytest.approx(four_weeks.sum(), rel=1e-3)


def test_the_weeks_add_up_to_the_totals(fitted):
    holdout = fitted.report.holdout
    held_out = [week for week in holdout.weeks if week.in_holdout]
    before = holdout.weeks[-len(held_out) - 1]
    assert held_out[0].start == holdout.start
    assert sum(week.actual for week in held_out) == holdout.actual
    assert sum(week.predicted for week in held_out) == pytest.approx(holdout.predicted)
    assert (before.cumulative_first, held_out[-1].cumulative_first) == (holdout.customers, 2000)
    assert before.cumulative_predicted == pytest.approx(before.cumulative_actual, rel=0.05)


def test_the_interval_of_the_error_is_as_wide_as_the_error_varies(config):
    errors = [fit(simulate_purchases(800, seed=seed), config()).report.holdout.errors.relative for seed in range(40)]
    claimed = np.mean([(error.high - error.low) / 2 / 1.96 for error in errors])
    assert np.std([error.value for error in errors]) == pytest.approx(claimed, rel=0.4)


def test_a_seasonal_index_mends_a_christmas_holdout_whatever_its_scale(config):
    log = simulate_purchases(20_000, Population("pareto", (0.8, 10.0), (0.5, 80.0)))
    month, first = pl.col("timestamp").dt.month(), pl.col("customer_id").is_first_distinct()
    log = log.filter(first | (month >= 11) | (np.random.default_rng(0).random(len(log)) < 0.5))

    def report(**index):
        return fit(log, config(model="pareto", holdout_from="2026-10-01", horizon_days=90, **index)).report

    plain, seasonal = report(), report(seasonal_index="nov=2, December=2")
    assert plain.holdout.bias.high < -0.25
    assert abs(seasonal.holdout.bias.value) < 0.06
    assert seasonal.total_value < 0.9 * plain.total_value
    assert report(seasonal_index=[50] * 10 + [100] * 2).total_value == pytest.approx(seasonal.total_value)


def test_too_little_data_before_the_holdout_is_a_note_unless_the_date_was_given(log, with_lines, config):
    report = fit(with_lines(("early", "2010-01-01", 5)).filter(pl.col("timestamp").dt.year() != 2025), config()).report
    assert report.holdout is None
    assert "unchecked" in report.notes[0]
    with pytest.raises(NoSignal, match="before 2025-01-05"):
        fit(log, config(holdout_from="2025-01-05"))
    with pytest.raises(BadInput, match="by 2026-12-31"):
        fit(log, config(holdout_from="2027-01-01"))


def test_a_horizon_far_past_the_data_is_pointed_out(config, fitted):
    assert "from only 60 days" in " ".join(fit(simulate_purchases(2000, days=60), config()).report.notes)
    assert "from only" not in " ".join(fitted.report.notes)
