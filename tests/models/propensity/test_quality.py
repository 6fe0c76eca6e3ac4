import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import log_loss, roc_auc_score

from penchant_models.propensity.quality import HeldOut


def draw(rows, seed=0):
    rng = np.random.default_rng(seed)
    scores = rng.beta(2, 5, rows)
    return scores, rng.random(rows) < scores


def held_out(bought, weights=None, groups=None):
    groups = np.arange(len(bought)) if groups is None else groups
    return HeldOut(bought, np.ones(len(bought)) if weights is None else weights, groups.astype(np.uint64))


def test_figures_equal_scikit_learns_with_weights_and_ties():
    scores, bought = draw(2000)
    scores, weights = scores.round(1).clip(0.01), np.random.default_rng(1).exponential(size=2000)
    quality = held_out(bought, weights).quality(scores)
    assert quality.auc.value == pytest.approx(roc_auc_score(bought, scores, sample_weight=weights))
    assert quality.log_loss.value == pytest.approx(log_loss(bought, scores, sample_weight=weights))


def test_calibration_equals_scikit_learns():
    scores, bought = draw(2000)
    rates, means = calibration_curve(bought, scores, n_bins=10, strategy="quantile")
    assert [found.rate.value for found in held_out(bought).calibration(scores)] == pytest.approx(rates)
    assert held_out(bought).calibration_error(scores).value == pytest.approx(np.abs(rates - means).mean())


def test_gains_count_the_buyers_at_the_top_and_share_out_ties():
    scores, bought = draw(2000)
    top = held_out(bought).gains(scores)[9]
    assert (top.reach, top.lift.value) == pytest.approx((0.1, bought[np.argsort(-scores)[:200]].mean() / bought.mean()))
    assert held_out(np.sort(bought)).gains(np.full(2000, 0.3))[9].lift.value == pytest.approx(1)


def test_auc_intervals_cover_the_truth_95_times_in_100():
    truth = roc_auc_score(*draw(400_000)[::-1])
    samples = (draw(400, seed) for seed in range(1, 121))
    intervals = [held_out(bought).quality(scores).auc for scores, bought in samples]
    assert 0.9 <= np.mean([found.low < truth < found.high for found in intervals]) <= 0.99


def test_copies_of_a_row_do_not_narrow_an_interval():
    scores, bought = draw(400)
    once = held_out(bought).quality(scores).log_loss
    copied = held_out(np.tile(bought, 9), groups=np.tile(np.arange(400), 9)).quality(np.tile(scores, 9)).log_loss
    assert (copied.low, copied.high) == pytest.approx((once.low, once.high))
