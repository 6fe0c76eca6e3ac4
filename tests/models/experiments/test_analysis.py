from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import stats

from penchant_models.errors import BadInput
from penchant_models.experiments.analysis import analyze, holm
from penchant_models.experiments.config import AnalysisConfig


def analysed(data, **options):
    frame = pl.DataFrame(data) if isinstance(data, dict) else data
    return analyze(frame, AnalysisConfig(**{"arm": "arm", "control": "a", "metric": "y", **options}))


def converted(**arms):
    """From each arm's (conversions, visitors)."""
    return {
        "arm": [arm for arm, (_, visitors) in arms.items() for _ in range(visitors)],
        "y": [place < conversions for conversions, visitors in arms.values() for place in range(visitors)],
    }


@pytest.fixture(scope="module")
def hillstrom(real_data):
    return pl.read_csv(real_data("hillstrom.csv"), infer_schema_length=None)


@pytest.mark.parametrize(
    ("metric", "arm", "interval", "digits", "p"),
    [
        ("conversion", "Mens E-Mail", (0.006805, 0.005000, 0.008610), 6, 1.5e-13),
        ("conversion", "Womens E-Mail", (0.003111, 0.001499, 0.004724), 6, 0.00016),
        ("spend", "Mens E-Mail", (0.7698, 0.4851, 1.0545), 4, 1.2e-7),
    ],
)
def test_hillstroms_known_answers(hillstrom, metric, arm, interval, digits, p):
    result = analysed(hillstrom, arm="segment", control=" no e-mail", metric=metric)
    found = next(each for each in result.comparisons if each.arm == arm)
    assert tuple(round(value, digits) for value in (found.difference, found.low, found.high)) == interval
    assert float(f"{found.p_value:.1e}") == p
    assert (round(result.sample_ratio_p, 4), result.verdict, result.winner) == (0.9037, "ship", "Mens E-Mail")


def test_cookie_cats_known_answers_from_pandas(real_data):
    frame = pl.read_csv(real_data("cookie_cats.csv")).to_pandas()
    result = analysed(frame, arm="version", control="gate_30", metric="retention_7", visitor="userid")
    (found,) = result.comparisons
    assert [round(value, 6) for value in (found.difference, found.low, found.high)] == [-0.008201, -0.013282, -0.003121]
    assert found.p_value == pytest.approx(0.00155, abs=1e-5)
    assert (round(result.sample_ratio_p, 4), result.sample_ratio.status, result.verdict) == (0.0086, "note", "stop")
    assert "does worse" in result.reason


def test_a_covariate_that_the_arms_changed_is_refused(hillstrom):
    with pytest.raises(BadInput, match="cannot have been known before"):
        analysed(hillstrom, arm="segment", control="No E-Mail", metric="spend", covariate="visit")


def test_an_arm_with_no_visitors_raises_the_alarm_and_withholds_the_verdict():
    result = analysed(converted(b=(100, 3000), c=(300, 3000)), weights={"a": 1, "b": 1, "c": 1})
    assert (result.visitors, result.sample_ratio.status) == ({"a": 0, "b": 3000, "c": 3000}, "alarm")
    assert [result.verdict, *(each.verdict for each in result.comparisons)] == [None] * 3


@pytest.mark.parametrize(
    "arms", [{"a": (0, 1), "b": (1, 1)}, {"a": (0, 3000), "b": (30, 3000)}, {"a": (50, 50), "b": (50, 50)}]
)
def test_too_little_data_gives_no_figures(arms):
    (found,) = analysed(converted(**arms)).comparisons
    assert (found.verdict, found.difference, found.low, found.p_value) == ("not enough data", None, None, None)


def test_a_misspelt_arm_is_named():
    result = analysed(converted(a=(90, 3000), b=(90, 3000), bb=(0, 1)))
    assert (result.verdict, "the arm 'bb'" in result.notes[0]) == (None, True)


def test_an_arm_that_sells_nothing_is_stopped():
    assert analysed(converted(a=(90, 3000), b=(0, 3000))).verdict == "stop"


def test_a_small_arm_with_few_conversions_is_tested_with_pooled_variance():
    data = converted(a=(90, 18_000), b=(4, 2000))
    control, arm = np.split(np.array(data["y"], float), [18_000])
    (found,) = analysed(data, weights={"a": 9, "b": 1}).comparisons
    assert stats.ttest_ind(arm, control, equal_var=False).pvalue < 0.01
    assert found.p_value == pytest.approx(stats.ttest_ind(arm, control).pvalue, rel=0.01)


def test_one_large_order_in_a_small_arm_is_no_win():
    control, arm = np.tile([0.0, 10.0], 900), np.append(np.tile([0.0, 10.0], 100)[1:], 100_000)
    data = {"arm": ["a"] * 1800 + ["b"] * 200, "y": np.append(control, arm)}
    assert stats.ttest_ind(arm, control).pvalue < 0.01
    assert analysed(data, weights={"a": 9, "b": 1}).comparisons[0].p_value > 0.3


def test_returning_visitors_count_once():
    visitors = pl.DataFrame(converted(a=(50, 500), b=(60, 500))).with_row_index("id")
    visits = pl.concat([visitors] * 9 + [visitors.with_columns(y=False)])
    assert analysed(visits).verdict == "ship"
    assert analysed(visits, visitor="id").comparisons == analysed(visitors).comparisons


def test_rows_without_an_id_are_kept():
    frame = pl.DataFrame(converted(a=(50, 500), b=(60, 500))).with_row_index("id")
    only_buyers_named = frame.with_columns(id=pl.when("y").then("id"))
    assert analysed(only_buyers_named, visitor="id").comparisons == analysed(frame).comparisons


def test_a_visitor_in_two_arms_is_left_out_and_many_are_refused():
    frame = pl.DataFrame(converted(a=(50, 500), b=(60, 500))).with_row_index("id")
    result = analysed(pl.concat([frame, frame.head(3).with_columns(arm=pl.lit("b"))]), visitor="id")
    assert result.visitors == {"a": 497, "b": 500}
    with pytest.raises(BadInput, match="not what was randomised"):
        analysed(frame.with_columns(pl.col("id") % 500), visitor="id")


def test_randomised_days_are_compared_as_days():
    totals = np.random.default_rng(0).normal(1000, 80, 20) + np.tile([0, 60], 10)
    days = {"arm": ["a", "b"] * 10, "y": totals / 50, "day": [date(2026, 3, 1) + timedelta(n) for n in range(20)]}
    result = analysed(pl.concat([pl.DataFrame(days)] * 50), day="day")
    welch = stats.ttest_ind(totals[1::2], totals[::2], equal_var=False)
    (found,) = result.comparisons
    assert (result.unit, result.visitors) == ("day", {"a": 10, "b": 10})
    assert (found.p_value, found.low, found.high) == pytest.approx((welch.pvalue, *welch.confidence_interval()))


def test_cuped_is_the_regression_estimate_and_takes_missing_covariates():
    random = np.random.default_rng(1)
    treated, x = np.arange(4000) % 2, random.normal(50, 10, 4000)
    y = x + 0.5 * treated + random.normal(0, 4, 4000)
    x[:400] = np.nan
    data = {"arm": np.where(treated, "b", "a"), "y": y, "x": x}
    (plain,), (adjusted,) = analysed(data).comparisons, analysed(data, covariate="x").comparisons
    design = np.column_stack([np.ones(4000), treated, np.nan_to_num(x, nan=np.nanmean(x))])
    slopes, (squares,), *_ = np.linalg.lstsq(design, y)
    error = np.sqrt(squares / 3997 * np.linalg.inv(design.T @ design)[1, 1])
    assert adjusted.difference == pytest.approx(slopes[1])
    assert adjusted.high - adjusted.low == pytest.approx(2 * 1.96 * error, rel=0.002)
    assert adjusted.high - adjusted.low < 0.55 * (plain.high - plain.low)


def test_the_lifts_interval_agrees_with_a_bootstrap():
    random = np.random.default_rng(2)
    lifts = random.binomial(20_000, 0.06, 100_000) / random.binomial(20_000, 0.05, 100_000) - 1
    (found,) = analysed(converted(a=(1000, 20_000), b=(1200, 20_000))).comparisons
    assert (found.lift_low, found.lift_high) == pytest.approx(np.quantile(lifts, [0.025, 0.975]), abs=0.002)


def test_holm_steps_down():
    assert holm({"a": 0.01, "b": 0.04, "c": 0.03}, 3) == pytest.approx({"a": 0.03, "c": 0.06, "b": 0.06})


def test_sides_and_direction_set_the_verdict():
    data = converted(a=(500, 10_000), b=(558, 10_000))
    assert (analysed(data).verdict, analysed(data, one_sided=True).verdict) == ("stop", "ship")
    assert analysed(data, one_sided=True, lower_is_better=True).verdict == "stop"
    assert analysed(converted(a=(500, 10_000), b=(400, 10_000)), lower_is_better=True).verdict == "ship"


def test_a_blank_amount_is_a_visitor_who_bought_nothing():
    frame = pl.DataFrame(converted(a=(50, 500), b=(90, 500))).with_columns(pl.col("y") * 25.0)
    blank = frame.with_columns(pl.col("y").replace(0, None))
    assert analysed(blank).comparisons == analysed(frame).comparisons


@pytest.mark.parametrize(
    ("others", "old_days"),
    [
        ({}, 54),
        ({"clicks": pl.col("y") * 9, "day number": pl.int_range(120) // 2}, 54),
        ({"clicks": pl.lit(4000)}, 60),
        ({"clicks": pl.when(pl.int_range(120) >= 6).then(4000).otherwise("y")}, 57),
    ],
    ids=["alone", "all measures blank", "clicks recorded", "clicks recorded on some"],
)
def test_a_row_whose_measures_are_all_blank_was_not_recorded(others, old_days):
    purchases = [None if row < 12 and row % 2 == 0 else 500 + row // 2 % 7 for row in range(120)]
    frame = pl.DataFrame({"arm": ["a", "b"] * 60, "y": purchases}).with_columns(**others)
    assert analysed(frame).visitors == {"a": old_days, "b": 60}


def test_a_breakdown_is_each_levels_own_comparison():
    frame = pl.DataFrame(converted(a=(100, 600), b=(150, 600))).with_columns(channel=pl.int_range(1200) % 3)
    slices = analysed(frame, by=["channel"]).breakdown
    assert [(each.level, each.exploratory, each.verdict) for each in slices] == [(n, True, None) for n in "012"]
    assert slices[1].high == analysed(frame.filter(channel=1)).comparisons[0].high


def test_a_number_of_many_values_is_broken_down_in_fifths():
    frame = pl.DataFrame(converted(a=(100, 600), b=(150, 600))).with_columns(age=pl.int_range(1200) * 7 % 100 + 0.5)
    slices = analysed(frame, by=["age"]).breakdown
    assert [each.level for each in slices] == [f"{n + 1} of 5: {20 * n}.5 to {20 * n + 19}.5" for n in range(5)]
    assert slices[0].high == analysed(frame.filter(pl.col("age") < 20)).comparisons[0].high
    assert len(analysed(frame.with_columns(pl.col("age") % 20), by=["age"]).breakdown) == 5


def test_arms_are_also_compared_with_each_other():
    frame = pl.DataFrame(converted(a=(100, 600), b=(150, 600), c=(190, 600)))
    [pair] = analysed(frame).between_arms
    alone = analysed(frame.filter(pl.col("arm") != "a"), control="b").comparisons[0]
    assert (pair.arm, pair.against, pair.low, pair.p_value) == ("c", "b", alone.low, alone.p_value)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ({"arm": ["x", "y"], "y": [0, 1]}, {}, "The arms are: x, y"),
        ({"arm": ["a", "A "], "y": [0, 1]}, {}, "only one arm"),
        ({"arm": ["a", "b"], "y": ["1", "lots"]}, {}, "'lots' is not a number"),
        ({"arm": ["a", "b"], "y": [1.0, float("inf")]}, {}, "infinite"),
        ({"arm": ["a", "b"], "y": [None, None]}, {}, "No row has both"),
        ({"arm": [], "y": []}, {}, "No row has both"),
        ({"arm": list(range(99)), "y": [1] * 99}, {}, "at most 20 arms"),
        ({"arm": ["a", "b"], "y": [0, 1]}, {"weights": {"a": 1}}, "'b' has no weight"),
        ({"arm": ["a", "b"], "y": [0, 1]}, {"covariate": "y"}, "cannot be both"),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises(BadInput, match=message):
        analysed(data, **options)
