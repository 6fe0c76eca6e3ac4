"""SHAP values beside XGBoost and woodelf-explainer, and the train and score commands beside an analyst's script.

python scripts/benchmarks/propensity.py [row | batch | large | commands | noise]...

Most of the time that it takes is the peers'.
"""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import xgboost as xgb
from harness import DATA, against_limit, against_peer, best_seconds, command_cost, python_cost
from woodelf import WoodelfExplainer

from penchant_models.errors import NoSignal
from penchant_models.propensity.batch import score
from penchant_models.propensity.boosting import as_dmatrix, load_booster
from penchant_models.propensity.columns import encode
from penchant_models.propensity.config import PropensityConfig
from penchant_models.propensity.fit import fit
from penchant_models.propensity.scorer import Scorer

TARGET = "wants_extra_baggage"
ANALYSTS_SCORING = """
import sys, numpy as np, polars as pl, xgboost as xgb
from penchant_models.propensity.features import Schema
folder = sys.argv[1]
schema, frame = Schema.model_validate_json(open(f"{folder}/schema.json").read()), pl.read_csv(f"{folder}/in.csv")
columns = [
    pl.col(f.name).replace_strict(f.levels, range(len(f.levels)), default=len(f.levels)) if f.levels else f.name
    for f in schema.features
]
types = ["c" if f.levels else "q" for f in schema.features]
matrix = xgb.DMatrix(frame.select(columns).to_numpy(), feature_types=types, enable_categorical=True)
shap = xgb.Booster(model_file=f"{folder}/model.ubj").predict(matrix, pred_contribs=True)
explained = pl.DataFrame(shap, [f"shap_{name}" for name in (*schema.names, "base")])
frame.hstack(explained).with_columns(score=1 / (1 + np.exp(-shap.sum(axis=1)))).write_csv(f"{folder}/theirs.csv")
"""


def airline() -> pl.DataFrame:
    return pl.read_csv(DATA / "airline_bookings.csv", encoding="latin-1")


def wide_table(rows: int = 50_000) -> pl.DataFrame:
    """Simulated: 70 numbers and 30 categories of 3 to 200 levels, a twentieth missing, and most of them mattering."""
    rng = np.random.default_rng(0)
    columns, margin = {}, rng.logistic(size=rows)
    for place in range(100):
        if place % 10 < 3:
            levels = (3, 20, 200)[place % 10]
            codes = rng.integers(0, levels, rows)
            column, effect = "level " + pl.Series(codes).cast(pl.String), rng.normal(size=levels)[codes]
        else:
            numbers = rng.normal(size=rows).round(3)
            column, effect = pl.Series(numbers), np.sin(numbers * rng.uniform(1, 3))
        columns[f"x{place}"] = column.scatter(np.flatnonzero(rng.random(rows) < 0.05), None)
        margin += effect * rng.exponential(0.15)
    return pl.DataFrame(columns | {TARGET: pl.Series(margin > 0)})


def tables() -> Iterator[tuple[str, pl.DataFrame]]:
    yield "airline", airline()
    yield "100 columns", wide_table()


def trained(name: str, frame: pl.DataFrame, depth: int = 4) -> tuple[str, Scorer]:
    model = fit(frame, PropensityConfig(target=TARGET, depth=depth))
    return f"{name}, {model.report.trees} trees of depth {depth}", model.scorer


def one_row() -> None:
    """XGBoost is handed each row already encoded, and finds no segment."""
    for name, frame, depth in [*((name, frame, 4) for name, frame in tables()), ("airline", airline(), 6)]:
        label, scorer = trained(name, frame, depth)
        visits, booster = frame.drop(TARGET).sample(500, seed=0), load_booster(scorer)
        booster.set_param("nthread", 1)
        rows, sent = encode(scorer.schema, score(scorer, visits).values)[:, None].copy(), visits.to_dicts()
        matrix = partial(xgb.DMatrix, feature_types=booster.feature_types, enable_categorical=True, nthread=1)

        def ours(scorer=scorer, sent=sent):
            return [scorer.explain(visit).contributions for visit in sent]

        def theirs(booster=booster, rows=rows, matrix=matrix):
            return [booster.predict(matrix(row), pred_contribs=True, validate_features=False)[0, :-1] for row in rows]

        np.testing.assert_allclose(ours(), theirs(), atol=1e-5)
        ours_each, theirs_each = best_seconds(ours, 5) / len(sent), best_seconds(theirs, 5) / len(sent)
        against_peer(f"One row: {label}", ours_each, "`pred_contribs`", theirs_each, 10)


def many_rows(copies: int) -> None:
    """woodelf-explainer cannot read categorical splits, so it is compared on a model that takes levels as numbers."""
    for name, frame in tables():
        label, scorer = trained(name, frame)
        numbers = pl.DataFrame(encode(scorer.schema, score(scorer, frame).values), scorer.features)
        if copies == 1:
            _beside_xgboost(label, scorer, frame)
        label, scorer = trained(f"{name} as numbers", numbers.with_columns(frame[TARGET]))
        _beside_woodelf(label, scorer, pl.concat([numbers] * copies, rechunk=True))


def _beside_xgboost(label: str, scorer: Scorer, frame: pl.DataFrame) -> None:
    booster, scored, found = load_booster(scorer), score(scorer, frame), []
    matrix = as_dmatrix(scorer.schema, encode(scorer.schema, scored.values))
    theirs = best_seconds(lambda: found.append(booster.predict(matrix, pred_contribs=True)), 1)
    np.testing.assert_allclose(scored.shap, found[0][:, :-1], atol=1e-5)
    against_peer(f"{len(frame):,} rows: {label}", best_seconds(lambda: score(scorer, frame)), "XGBoost", theirs, 15)


def _beside_woodelf(label: str, scorer: Scorer, frame: pl.DataFrame) -> None:
    booster, given, found = load_booster(scorer), frame.to_pandas(), []
    booster.feature_names = list(scorer.features)
    explainer = WoodelfExplainer(booster)
    explainer.shap_values(given[:100], verbose=False)
    theirs = best_seconds(lambda: found.append(explainer.shap_values(given, verbose=False)), 1 + (len(frame) < 1e5))
    np.testing.assert_allclose(score(scorer, frame).shap, found[0], atol=1e-5)
    against_peer(f"{len(frame):,} rows: {label}", best_seconds(lambda: score(scorer, frame)), "woodelf", theirs, 15)


def commands() -> None:
    with tempfile.TemporaryDirectory() as home:
        folder, frame = Path(home), airline()
        run = partial(command_cost, PENCHANT_HOME=home)
        training = run("train", "propensity", DATA / "airline_bookings.csv", "--target", TARGET)
        against_limit("`train propensity`, airline", training.seconds, 20, "s")
        scorer = fit(frame, PropensityConfig(target=TARGET)).scorer
        (folder / "schema.json").write_text(scorer.schema.model_dump_json())
        (folder / "model.ubj").write_bytes(scorer.xgboost_model)
        scoring = partial(run, "score", TARGET, folder / "in.csv", "--out", folder / "ours.csv", "--explain")

        frame[:1000].write_csv(folder / "in.csv")
        against_limit("`score --explain`, 1,000 rows", scoring().seconds, 2, "s")
        pl.concat([frame] * 4).write_csv(folder / "in.csv")
        ours, theirs = scoring(), python_cost("-c", ANALYSTS_SCORING, folder)
        np.testing.assert_allclose(
            *(pl.read_csv(folder / f"{who}.csv")["score"] for who in ("ours", "theirs")), atol=1e-5
        )
        against_peer("`score --explain`, 200,000 rows", ours.seconds, "Polars and XGBoost", theirs.seconds, 2)


def noise(shuffles: int = 100) -> None:
    """Small tables are cross-fitted, and their trials share rows, which the gate's interval does not allow for."""
    frame, passed = airline().sample(1000, seed=0), 0
    for seed in range(shuffles):
        with suppress(NoSignal):
            fit(frame.with_columns(pl.col(TARGET).shuffle(seed)), PropensityConfig(target=TARGET))
            passed += 1
    against_limit("Shuffled labels that pass the gate, 1,000 airline rows", 100 * passed / shuffles, 5, "%")


PARTS = {
    "row": one_row,
    "batch": partial(many_rows, 1),
    "large": partial(many_rows, 10),
    "commands": commands,
    "noise": noise,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
