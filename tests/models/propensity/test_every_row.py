"""The served trees learn from every row, and the figures still come from rows that trees were blind to."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from penchant_models.propensity.config import PropensityConfig
from penchant_models.propensity.dataset import prepare
from penchant_models.propensity.fit import fit
from penchant_models.propensity.report import SplitReport
from penchant_models.summary import Facts
from tests.models.propensity.visits import simulate

CONFIG = PropensityConfig(target="bought", segments=2)
BY_DAY = PropensityConfig(target="bought", segments=2, time="day")
DAY = pl.int_range(pl.len()) // 10


def test_held_out_outcomes_teach_the_served_trees_but_choose_no_rule(model, visits):
    dataset = prepare(visits, PropensityConfig(target="bought"))
    visits, held_out = dataset.examples.frame, pl.Series(dataset.held_out)
    changed = visits.with_columns(
        bought=pl.col("bought") | (held_out & (visits["channel"] == "app") & (visits["stay"] > 14))
    )
    other = fit(changed, PropensityConfig(target="bought"))

    app = visits.filter(channel="app")
    assert other.score(app).scores.mean() == pytest.approx(changed.filter(channel="app")["bought"].mean(), abs=0.02)
    assert other.score(app).scores.mean() > model.score(app).scores.mean() + 0.04
    assert other.rows["score"].equals(model.rows["score"])
    rules = [{each.description for each in found.report.segments.segments} for found in (model, other)]
    assert rules[0] == rules[1]


def test_a_channel_that_began_late_scores_as_it_buys():
    late = simulate(400, seed=1, shift=1.8).with_columns(channel=pl.lit("chat"))
    latest = pl.concat([simulate(600, seed=2), late]).sample(fraction=1, shuffle=True, seed=0)
    model = fit(pl.concat([simulate(), latest]).with_columns(day=DAY), BY_DAY)
    assert late["bought"].mean() > 0.7
    assert model.score(late).scores.mean() == pytest.approx(late["bought"].mean(), abs=0.05)


def test_a_rate_that_has_moved_is_followed_and_told_with_the_rows_of_each_figure():
    early, late = simulate(shift=-2), simulate(1000, seed=1)
    data = pl.concat([early, late]).with_columns(day=DAY)
    model = fit(data, BY_DAY)
    report, rate = model.report, late["bought"].mean()

    assert model.score(late).scores.mean() == pytest.approx(rate, abs=1e-4)
    assert model.rows.filter(split="held_out")["score"].mean() == pytest.approx(rate)
    assert f"has moved: {rate:.1%} of the latest rows bought" in report.notes[0]
    assert any("recalibrated" in warning for warning in report.warnings())
    assert report.shap_agrees
    facts = next(block for block in report.summarise() if isinstance(block, Facts)).facts
    assert facts["Learned from"] == f"4,000 rows, of which {data['bought'].mean():.1%} bought"
    assert facts["Measured on"] == f"1,000 held-out rows, of which {rate:.1%} bought"


def test_a_steady_rate_is_left_alone(visits):
    report = fit(visits.with_columns(day=DAY), BY_DAY).report
    assert (report.rate_moved, report.notes) == (False, ())


def weak_and_wide(rows, seed):
    random = np.random.default_rng(seed)
    codes = random.integers(0, 6, (rows, 20))
    bought = random.logistic(size=rows) < (codes[:, :3] > 3) @ [1.1, 0.8, 0.6] - 3.6
    return pl.DataFrame(codes).with_columns(bought=bought)


def test_a_small_table_is_measured_on_every_row_and_its_figure_holds_on_new_ones():
    data, new = weak_and_wide(2400, seed=0), weak_and_wide(20_000, seed=1)
    model = fit(data, CONFIG)
    split, auc = model.report.split, model.report.quality.auc

    assert (split.cross_fitted, split.learned, split.measured) == (True, 2400, 2400)
    assert auc.low < roc_auc_score(new["bought"], model.score(new).scores) < auc.high
    assert roc_auc_score(data["bought"], model.score(data).scores) > auc.high
    # The version before has learned all these rows, and is none the better for it.
    again = fit(data, CONFIG, previous=type(model.scorer).load(model.scorer.save())).report.previous
    assert (again.gain.value, again.rows) == (0, 2400)


def test_the_first_releases_trees_had_not_learned_from_the_held_out_rows():
    split = SplitReport.model_validate({"method": "at random", "fit": 60, "choose": 15, "held_out": 25})
    assert (split.learned, split.measured) == (75, 25)
