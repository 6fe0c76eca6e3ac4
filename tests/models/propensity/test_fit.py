from datetime import date

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from penchant_models.errors import BadInput, NoSignal
from penchant_models.propensity import boosting
from penchant_models.propensity.config import PropensityConfig
from penchant_models.propensity.fit import fit
from penchant_models.propensity.report import PropensityReport
from penchant_models.propensity.trials import held_out_scores
from tests.models.propensity.visits import simulate

CONFIG = PropensityConfig(target="bought")
ROW = pl.int_range(pl.len())


def test_figures_are_those_of_the_held_out_rows(model):
    held_out = model.rows.filter(split="held_out")
    assert len(held_out) == model.report.split.held_out
    auc = roc_auc_score(held_out["outcome"], held_out["score"])
    assert model.report.quality.auc.value == pytest.approx(auc, abs=1e-4)  # Rounding breaks some ties.
    assert model.report.base_rate.quality.auc.value == 0.5
    assert 0.65 < model.report.logistic_regression.quality.auc.value < model.report.quality.auc.high
    assert model.report.shap_agrees


def test_held_out_outcomes_take_no_part_in_the_model(visits):
    test = simulate(800, seed=1)
    first, second = (
        fit(visits, CONFIG, test=rows).scorer for rows in (test, test.with_columns(pl.col("bought") | (ROW < 99)))
    )
    assert first.xgboost_model == second.xgboost_model


def test_kept_rows_score_as_by_trees_that_are_blind_to_the_held_out_ones(model):
    assert model.rows["score"].to_numpy() == pytest.approx(
        held_out_scores(model.scorer, model.rows["features"].struct.unnest()), abs=1e-5
    )
    assert model.rows.columns == ["split", "outcome", "weight", "group", "score", "segment", "features"]


def test_both_importances_find_the_planted_order(model):
    features = model.report.features
    assert [feature.name for feature in features[:2]] == ["stay", "channel"]
    permuted = {feature.name: feature.permutation_importance for feature in features}
    assert permuted["stay"].low > permuted["channel"].value > permuted["lead"].high
    assert permuted["lead"].low < 0


def test_bins_show_the_planted_step_and_account_for_every_row(model, visits):
    stay, channel = model.report.features[:2]
    assert all((found.shap_mean > 0) == (found.middle > 14) for found in stay.bins if abs(found.middle - 14.5) > 1)
    assert {found.label: round(found.share * 3000) for found in channel.bins} == dict(
        visits["channel"].value_counts().rows()
    )
    for feature in model.report.features:
        assert sum(found.share for found in feature.bins) == pytest.approx(1)
        assert sum(cell.share for cell in feature.swarm) == pytest.approx(1)
    assert sum(model.report.scores.shares) == pytest.approx(1)
    assert sum(model.report.scores.segments.values()) == pytest.approx(1)


def test_same_data_and_seed_give_the_same_bytes_from_pandas_too(model, visits):
    again = fit(visits.to_pandas(), PropensityConfig(target="bought", offer="bag"))
    assert again.scorer.save().to_bytes() == model.scorer.save().to_bytes()
    assert PropensityReport.model_validate_json(again.report.model_dump_json()) == model.report


def test_with_two_percent_buyers_the_mean_score_is_two_percent():
    visits = simulate(15_000, shift=-4.1)
    assert visits["bought"].mean() == pytest.approx(0.02, abs=0.003)
    assert fit(visits, CONFIG).score(visits).scores.mean() == pytest.approx(0.02, abs=0.003)


def test_trees_that_run_out_still_give_calibrated_scores(monkeypatch):
    monkeypatch.setattr(boosting, "MAX_TREES", 3)
    report = fit(simulate(30_000), PropensityConfig(target="bought", segments=2)).report
    assert (report.trees, report.shap_agrees) == (3, True)
    assert report.quality.calibration_error.value < 0.03  # Three trees alone go half of the way, and give 0.08.


def test_columns_that_give_the_outcome_away_only_together_are_asked_about(visits):
    side = np.random.default_rng(1).random(len(visits)) < 0.4
    report = fit(visits.with_columns(side=side, other=pl.col("bought") ^ pl.Series(side)), CONFIG).report
    assert set(report.questions) == {"side", "other"}


def test_a_path_is_no_frame():
    with pytest.raises(BadInput, match="Give a pandas or Polars frame, not a str"):
        fit("bookings.csv", CONFIG)


def test_shuffled_labels_give_no_signal(visits):
    for seed in range(20):
        with pytest.raises(NoSignal, match="No signal"):
            fit(visits[:1200].with_columns(pl.col("bought").shuffle(seed)), CONFIG)


def test_weights_undo_a_sample_that_kept_one_in_four_non_buyers():
    visits = simulate(12_000, shift=-1.5)
    sampled = visits.filter(pl.col("bought") | (ROW % 4 == 0)).with_columns(w=4000 - 3000 * pl.col("bought"))
    model = fit(sampled, PropensityConfig(target="bought", weight="w"))
    assert model.score(visits).scores.mean() == pytest.approx(visits["bought"].mean(), abs=0.01)


def test_a_handful_of_totals_gives_their_rates():
    totals = pl.DataFrame(
        {"channel": ["app", "store", "web"], "orders": [200, 1200, 3000], "visits": [4000, 6000, 6000]}
    )
    model = fit(totals, PropensityConfig(target="orders", trials="visits"))
    assert model.score(totals).scores == pytest.approx([0.05, 0.2, 0.5], abs=0.015)


def test_a_new_version_is_measured_against_the_old_one(model):
    changed = simulate(seed=1).with_columns(stay=30 - pl.col("stay"))
    assert fit(changed, CONFIG, previous=model.scorer).report.previous.gain.low > 0.1
    report = fit(changed.drop("lead"), CONFIG, previous=model.scorer).report
    assert report.previous is None
    assert "no column for: lead" in report.notes[0]


def test_a_kept_date_is_a_feature_that_no_rule_tests(visits):
    data = visits.with_columns(stay=pl.lit(date(2026, 1, 1)) + pl.duration(days="stay"))
    model = fit(data, PropensityConfig(target="bought", keep=["stay"]))
    assert model.rows["features"].struct["stay"].sort().equals(data["stay"].sort())
    assert model.scorer.explain({"stay": "2026-01-25"}).score > model.scorer.explain({"stay": "2026-01-05"}).score + 0.2
    assert not any("stay" in segment.description for segment in model.report.segments.segments)


def test_only_the_rows_hold_customer_ids(visits):
    model = fit(visits.with_columns(who=pl.format("person-{}", ROW % 60)), PropensityConfig(target="bought", id="who"))
    assert model.rows.filter(customer_id="person-1")["outcome"].sum() == visits["bought"].gather_every(60, 1).sum() > 0
    assert b"person-" not in model.scorer.save().to_bytes() + model.report.model_dump_json().encode()


def test_a_sensitive_column_is_no_feature_but_is_audited():
    visits, rng = simulate(6000), np.random.default_rng(1)
    older = (visits["stay"] > 14).to_numpy() ^ (rng.random(6000) < 0.1)
    data = visits.with_columns(age=np.where(older, "old", "young"), height=rng.normal(170, 9, 6000))
    model = fit(data, PropensityConfig(target="bought", sensitive=["age", "height"]))
    age, height = model.report.audits

    assert model.scorer.features == ("stay", "lead", "channel", "member")
    assert [proxy.feature for proxy in age.proxies] == ["stay"]
    assert age.proxies[0].association == pytest.approx(0.8, abs=0.03)
    assert (height.proxies, len(height.groups)) == ((), 5)
    old = next(group for group in age.groups if group.group == "old")
    own = model.rows.filter(pl.col("sensitive").struct["age"] == "old", split="held_out")
    assert (old.mean_score.value, old.rate.value) == pytest.approx((own["score"].mean(), own["outcome"].mean()))
    assert old.audience_share[model.report.segments.segments[0].name] == pytest.approx(0.9, abs=0.05)
