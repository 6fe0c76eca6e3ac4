import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest

from penchant_models.audiences.intervals import measure_group
from penchant_models.audiences.labelled import Labelled, Outcomes
from penchant_models.audiences.measure import measure
from penchant_models.audiences.rule import Condition, Rule
from penchant_models.errors import BadInput


def over(value, feature="x"):
    return Rule.of([Condition(feature=feature, op=">", value=value)])


@pytest.fixture
def ten_held_out():
    """Of the held-out rows 1 to 10, 10, 9, 7 and 2 buy. The other rows all buy, and must not count."""
    x = np.r_[1:11, 1:11]
    held_out = np.arange(20) < 10
    return Labelled(pl.DataFrame({"x": x}), np.isin(x, [10, 9, 7, 2]) | ~held_out, held_out, scores=x / 10)


def test_a_rule_is_measured_on_held_out_rows_beside_the_model(ten_held_out):
    report = measure(over(6), ten_held_out)
    assert (report.rows, report.reach, report.rate, report.base_rate) == (4, 0.4, 0.75, 0.4)
    assert (report.lift, report.model_lift, report.lift_kept) == pytest.approx((1.875, 1.875, 1))
    assert (report.rate_low, report.rate_high) == pytest.approx(binomtest(3, 4).proportion_ci(method="wilson"))
    assert [report.curve[percent - 1].rate for percent in (10, 30, 100)] == pytest.approx([1, 2 / 3, 0.4])


def test_rules_that_select_nobody_or_everybody_have_no_lift_to_show(ten_held_out):
    nobody, everybody = measure(over(10), ten_held_out), measure(over(0), ten_held_out)
    assert (nobody.reach, nobody.rate, nobody.lift, nobody.above_average) == (0, None, None, False)
    assert (everybody.lift, everybody.lift_kept, everybody.above_average) == (1, None, False)


def test_rows_that_tie_on_a_score_share_the_curve_whatever_their_order():
    data = Labelled(pl.DataFrame({"x": range(5)}), [1, 1, 0, 0, 0], [1, 1, 1, 1, 0], scores=[0.5] * 5)
    assert [point.lift for point in measure(over(0), data).curve] == pytest.approx([1] * 100)


def test_a_weight_counts_a_row_more_without_narrowing_the_interval():
    group, outcome = np.array([True, True, False, False]), np.array([True, False, True, False])
    weighted = measure_group(group, Outcomes(outcome, np.array([3.0, 1, 1, 5]), np.arange(4)))
    assert (weighted.reach, weighted.rate, weighted.lift) == pytest.approx((0.4, 0.75, 0.75 / 0.4))
    scaled = measure_group(group, Outcomes(outcome, np.array([3000.0, 1000, 1000, 5000]), np.arange(4)))
    assert scaled.rate_low == pytest.approx(weighted.rate_low)


@pytest.mark.parametrize(("inside", "outside"), [(0.92, 0.64), (0.08, 0.02), (0.2, 0.2)])
def test_the_interval_of_the_lift_covers_the_truth_95_times_in_100(inside, outside):
    random, group = np.random.default_rng(0), np.arange(2000) < 200
    truth = inside / (0.1 * inside + 0.9 * outside)
    draws = random.random((1500, 2000)) < np.where(group, inside, outside)
    measures = [measure_group(group, Outcomes(outcome, np.ones(2000), np.arange(2000))) for outcome in draws]
    assert np.mean([m.lift_low <= truth <= m.lift_high for m in measures]) == pytest.approx(0.95, abs=0.018)


def test_copies_of_a_row_in_one_group_do_not_narrow_the_intervals(ten_held_out):
    rows = np.tile(np.arange(20), 9)
    copied = Labelled(ten_held_out.features[rows], ten_held_out.outcome[rows], ten_held_out.held_out[rows], groups=rows)
    once, again = measure(over(6), ten_held_out), measure(over(6), copied)
    for bound in ("reach_low", "rate_low", "lift_low", "lift_high"):
        assert getattr(again, bound) == pytest.approx(getattr(once, bound))


def test_an_unknown_feature_is_named(ten_held_out):
    with pytest.raises(BadInput, match=r"'cart\.size'.*They have: x"):
        measure(over(1, "cart.size"), ten_held_out)


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"outcome": [1, 0]}, "3 rows"),
        ({"outcome": [0, 1, 2]}, "true and false"),
        ({"outcome": ["y", "n", "y"]}, "numbers or flags"),
        ({"held_out": [1, 1, 1]}, "held out"),
        ({"weights": [1, -1, 1]}, "negative"),
        ({"scores": [0.1, np.nan, 0.2]}, "finite"),
    ],
)
def test_bad_labels_are_refused(given, complaint):
    with pytest.raises(BadInput, match=complaint):
        Labelled(pl.DataFrame({"x": [1, 2, 3]}), **{"outcome": [1, 0, 1], "held_out": [1, 0, 0], **given})
