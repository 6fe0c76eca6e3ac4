"""Growing the trees."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import xgboost as xgb
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from penchant_models.propensity.features import Schema
from penchant_models.propensity.scorer import Scorer
from penchant_models.propensity.trees import Ensemble

PARAMETERS = {
    "objective": "binary:logistic",
    "eval_metric": "logloss",
    "colsample_bytree": 0.6,
    "reg_lambda": 30,
    "reg_alpha": 2.5,
    "min_child_weight": 2,
    "max_cat_threshold": 32,
    "max_cat_to_onehot": 8,
}
SLOW, FAST = 0.1, 0.25
"""Learning rates."""
MAX_TREES = 400
PATIENCE = 20
CLEARLY_BETTER = 0.005
"""Deeper trees cost more to serve, so they must lower the log loss by this share."""
_FEW_ROWS, _MANY_ROWS = 3000, 200_000


class Learnable(Protocol):
    """Rows that XGBoost can grow trees on, in this process or on a cluster."""

    def __len__(self) -> int: ...

    def missing(self) -> NDArray[np.intp]:
        """How many rows lack each feature."""

    def binned(self, schema: Schema, like: Any = None) -> Any:
        """XGBoost's matrix of the rows. Its penalties are in units of rows, so the weights must average 1."""

    def boost(self, parameters: dict[str, Any], binned: Any, trees: int, **stopping: Any) -> xgb.Booster: ...


@dataclass(frozen=True, slots=True)
class Rows:
    """Encoded rows with their outcomes."""

    matrix: NDArray[np.float32]
    bought: NDArray[np.bool_]
    weights: NDArray[np.float64]

    def take(self, chosen: NDArray[Any]) -> "Rows":
        return Rows(self.matrix[chosen], self.bought[chosen], self.weights[chosen])

    def weighed(self, factors: NDArray[np.float64] | float) -> "Rows":
        return Rows(self.matrix, self.bought, self.weights * factors)

    def __len__(self) -> int:
        return len(self.bought)

    def missing(self) -> NDArray[np.intp]:
        return np.asarray(np.count_nonzero(np.isnan(self.matrix), axis=0))

    def binned(self, schema: Schema, like: Any = None) -> Any:
        weights, types = self.weights / self.weights.mean(), feature_types(schema)
        return xgb.QuantileDMatrix(
            self.matrix, self.bought, weight=weights, feature_types=types, enable_categorical=True, ref=like
        )

    def boost(self, parameters: dict[str, Any], binned: Any, trees: int, **stopping: Any) -> xgb.Booster:
        return xgb.train(parameters, binned, trees, verbose_eval=False, **stopping)


@dataclass(frozen=True, slots=True)
class Size:
    depth: int
    learning_rate: float
    trees: int
    loss: float
    unfinished: xgb.Booster | None = None
    """The trees that were tried, if they ran out while there was more to learn, which leaves scores too timid."""


def choose_size(schema: Schema, fit: Learnable, choose: Learnable, depth: int | None, seed: int) -> Size:
    """Stop early on the log loss of the `choose` rows, at each depth until one is not clearly better.

    The size is for a model of both sets of rows.
    """
    fitting, rows = fit.binned(schema), len(fit)
    watched = [(choose.binned(schema, fitting), "choose")]
    growth = 1 + len(choose) / rows

    def attempt(depth: int, rate: float) -> Size:
        parameters = parameters_for(schema, depth, rate, seed)
        booster = fit.boost(parameters, fitting, MAX_TREES, evals=watched, early_stopping_rounds=PATIENCE)
        trees = trees_for(booster.best_iteration + 1, growth)
        ran_out = booster.best_iteration >= MAX_TREES - PATIENCE
        return Size(depth, rate, trees, booster.best_score, booster if ran_out else None)

    first, *deeper = depths_to_try(depth, rows)
    best = attempt(first, SLOW if rows < _MANY_ROWS else FAST)
    if best.trees == MAX_TREES and best.learning_rate == SLOW:
        best = min(best, attempt(first, FAST), key=lambda size: size.loss)
    return deepest_that_pays(best, (attempt(more, best.learning_rate) for more in deeper))


def trees_for(trees: int, growth: float) -> int:
    """Rows that are `growth` times as many support proportionally more trees."""
    return min(MAX_TREES, round(growth * trees))


def depths_to_try(asked: int | None, rows: int) -> list[int]:
    return [asked] if asked else [2, 4, 6] if rows < _FEW_ROWS else [4, 6]


def deepest_that_pays(best: Size, deeper: Iterable[Size]) -> Size:
    """Sizes are taken from `deeper` only until one is not clearly better than the one before."""
    for size in deeper:
        if size.loss > best.loss * (1 - CLEARLY_BETTER):
            break
        best = size
    return best


def grow(schema: Schema, rows: Learnable, size: Size, seed: int, choose: Rows) -> xgb.Booster:
    """A model of exactly that size, so no caller can score with trees that early stopping rejected.

    `choose` are some of the rows that chose the size, in this process.
    """
    booster = rows.boost(parameters_for(schema, size.depth, size.learning_rate, seed), rows.binned(schema), size.trees)
    if not size.unfinished:
        return booster
    ensemble = Ensemble(booster)
    ensemble.stretch(*_calibration(size.unfinished, choose))
    return ensemble.to_booster()


def _calibration(booster: xgb.Booster, unseen: Rows) -> tuple[float, float]:
    """The slope and shift that best turn the trees' log-odds into those of rows that they have not seen."""
    margins = log_odds(booster, unseen.matrix)
    line = LogisticRegression().fit(margins[:, None], unseen.bought, unseen.weights / unseen.weights.mean())
    return line.coef_.item(), line.intercept_.item()


def log_odds(booster: xgb.Booster, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
    return np.asarray(booster.inplace_predict(matrix, predict_type="margin"), np.float64)


def load_booster(scorer: Scorer) -> xgb.Booster:
    """The trees that the scorer's tables were compiled from."""
    return xgb.Booster(model_file=bytearray(scorer.xgboost_model))


def as_dmatrix(schema: Schema, matrix: NDArray[np.float32]) -> xgb.DMatrix:
    """Encoded rows for XGBoost's `predict` and for the shap package."""
    return xgb.DMatrix(matrix, feature_types=feature_types(schema), enable_categorical=True)


def feature_types(schema: Schema) -> list[str]:
    return ["c" if feature.kind == "category" else "q" for feature in schema.features]


def parameters_for(schema: Schema, depth: int, rate: float, seed: int) -> dict[str, Any]:
    # With a handful of features, a tree that is denied one of them cannot learn their interaction.
    sampling = {"colsample_bytree": 1} if len(schema.features) < 6 else {}
    return PARAMETERS | sampling | {"max_depth": depth, "learning_rate": rate, "seed": seed}
