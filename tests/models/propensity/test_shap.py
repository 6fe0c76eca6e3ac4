"""The compiled tables against XGBoost, the shap package, and the definition of a Shapley value."""

import dataclasses
import itertools
import math

import numpy as np
import polars as pl
import pytest
import shap
import xgboost as xgb

from penchant_models.propensity.batch import score
from penchant_models.propensity.boosting import as_dmatrix, load_booster
from penchant_models.propensity.columns import encode
from penchant_models.propensity.compiler import compile_trees
from penchant_models.propensity.features import Feature, Schema
from penchant_models.propensity.gate import shap_error
from penchant_models.propensity.report import SHAP_TOLERANCE
from penchant_models.propensity.scorer import Manifest, Scorer
from penchant_models.segments.scorer import SegmentScorer


def compiled(booster, schema):
    tables, base = compile_trees(booster, schema.features)
    segments = SegmentScorer(["all"], np.zeros((1, len(schema.features))))
    return Scorer(Manifest(reads=schema, base=base, segments=("all",)), tables, segments, b"")


def train(schema, frame, outcome, trees=12, **parameters):
    matrix = as_dmatrix(schema, encode(schema, frame))
    matrix.set_label(outcome)
    return xgb.train({"objective": "binary:logistic", **parameters}, matrix, trees)


def mixed_table(columns, rows=1500):
    """Numbers and categories of 2 to 90 levels, with missing values, and levels that the schema pools."""
    rng = np.random.default_rng(columns)
    features, values, margin = [], {}, np.zeros(rows)
    for place in range(columns):
        name, levels = f"f{place}", (2, 3, 7, 90)[place // 2 % 4]
        if place % 2:
            codes = rng.integers(0, levels + 1, rows)
            features.append(Feature(name=name, kind="category", levels=tuple(f"l{code}" for code in range(levels))))
            column, effect = pl.Series([f"l{code}" for code in codes]), rng.normal(size=levels + 1)[codes]
        else:
            numbers = rng.normal(size=rows).round(2)
            features.append(Feature(name=name, kind="number"))
            column, effect = pl.Series(numbers), np.sin(3 * numbers)
        values[name] = column.scatter(np.flatnonzero(rng.random(rows) < 0.1), None)
        margin += effect
    return Schema(features=tuple(features)), pl.DataFrame(values), margin + rng.logistic(size=rows) > 0


@pytest.mark.parametrize(
    ("columns", "depth"), [(1, 6), (2, 1), (3, 2), (8, 3), (8, 4), (8, 5), (8, 6), (100, 4), (100, 6)]
)
def test_values_equal_xgboosts_in_a_batch_and_alone(columns, depth):
    schema, frame, outcome = mixed_table(columns)
    booster = train(schema, frame, outcome, max_depth=depth)
    scorer, matrix = compiled(booster, schema), as_dmatrix(schema, encode(schema, frame))
    expected, scored = booster.predict(matrix, pred_contribs=True), score(scorer, frame)

    np.testing.assert_allclose(scored.shap, expected[:, :-1], atol=1e-5)
    np.testing.assert_allclose(scored.scores, booster.predict(matrix), atol=1e-6)
    assert scorer.base == pytest.approx(expected[0, -1], abs=1e-5)
    alone = [scorer.explain(row) for row in frame.iter_rows(named=True)]
    assert [row.contributions for row in alone] == scored.shap.tolist()
    assert [row.score for row in alone] == scored.scores.tolist()


def test_values_equal_shapley_values_by_enumeration():
    """With every combination equally common, the path-dependent value is the plain one against the whole table."""
    grid = np.array(list(itertools.product([0.0, 1.0, 2.0], repeat=3)))
    schema = Schema(features=tuple(Feature(name=name, kind="number") for name in "abc"))
    frame = pl.DataFrame(np.tile(grid, (20, 1)), schema=list("abc"))
    outcome = (frame["a"] * frame["b"] + frame["c"] > 2).to_numpy()
    booster = train(schema, frame, outcome, trees=1, max_depth=4)
    margins = booster.predict(as_dmatrix(schema, grid), output_margin=True)

    def worth(row, known):
        return margins[(grid[:, known] == row[known]).all(axis=1)].mean()

    expected = np.zeros(grid.shape)
    for (place, row), order in itertools.product(enumerate(grid), map(list, itertools.permutations(range(3)))):
        for turn, feature in enumerate(order):
            expected[place, feature] += (worth(row, order[: turn + 1]) - worth(row, order[:turn])) / math.factorial(3)
    np.testing.assert_allclose(score(compiled(booster, schema), frame[:27]).shap, expected, atol=1e-6)


def test_values_a_hair_from_a_threshold_go_the_way_xgboost_sends_them():
    schema, frame, outcome = mixed_table(1)
    booster = train(schema, frame, outcome, max_depth=4)
    scorer = compiled(booster, schema)
    cuts = scorer.tables.cuts_of(0)
    numbers = np.concatenate([cuts, np.nextafter(cuts, -9), np.nextafter(cuts, 9), cuts.round(2), [-1e30, 1e30]])

    expected = booster.predict(as_dmatrix(schema, numbers[:, None]))
    np.testing.assert_allclose([scorer.explain({"f0": number}).score for number in numbers], expected, atol=1e-6)
    np.testing.assert_allclose(score(scorer, pl.DataFrame({"f0": numbers})).scores, expected, atol=1e-6)
    assert score(scorer, pl.DataFrame({"f0": [1e300]})).scores[0] == scorer.explain({"f0": 1e300}).score


def test_trees_without_splits_give_the_base_alone():
    schema, frame, outcome = mixed_table(2)
    explained = compiled(train(schema, frame, outcome, gamma=1e9), schema).explain({"f0": 1})
    assert explained.contributions == [0, 0]
    assert explained.score == pytest.approx(outcome.mean(), abs=1e-4)


def test_stored_model_has_only_the_trees_that_early_stopping_kept(model, visits):
    booster, scored = load_booster(model.scorer), model.score(visits)
    matrix = as_dmatrix(model.scorer.schema, encode(model.scorer.schema, scored.values))

    assert booster.num_boosted_rounds() == model.report.trees < 200
    np.testing.assert_allclose(scored.shap, shap.TreeExplainer(booster).shap_values(matrix), atol=1e-5)
    margins = booster.predict(matrix, output_margin=True)
    np.testing.assert_allclose(model.scorer.base + scored.shap.sum(axis=1), margins, atol=1e-5)
    np.testing.assert_allclose(np.log(scored.scores / (1 - scored.scores)), margins, atol=1e-5)


def test_gate_notices_tables_that_are_one_percent_off(model, visits):
    right = model.scorer
    tables = dataclasses.replace(right.tables, entries=(right.tables.entries * 1.01).astype(np.int32))
    wrong = Scorer(right.manifest, tables, right.segments, right.xgboost_model)
    matrix = encode(right.schema, model.score(visits[:50]).values)
    assert shap_error(right, matrix) < SHAP_TOLERANCE < shap_error(wrong, matrix)


def test_shap_plots_take_the_explanation(model, visits):
    import matplotlib

    matplotlib.use("agg")
    explanation = model.score(visits[:200].with_columns(pl.col("lead").shift())).to_explanation()
    shap.plots.beeswarm(explanation, show=False)
    shap.plots.scatter(explanation[:, "stay"], color=explanation, show=False)
    shap.plots.scatter(explanation[:, "channel"], show=False)
    matplotlib.pyplot.close("all")
    labels = [label.get_text() for label in shap.plots.waterfall(explanation[0], show=False).get_yticklabels()]
    matplotlib.pyplot.close("all")
    assert f"{visits['channel'][0]} = channel" in labels
