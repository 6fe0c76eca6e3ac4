"""Trial trees: grown as the served trees are, but blind to a quarter of the rows, on which they measure the model.

The served trees learn from every row, so no row can measure them. A large table has one trial, blind to the last
quarter. A small one has a trial for each quarter, so that every row measures: this is cross-fitting.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
import xgboost as xgb
from numpy.typing import NDArray
from scipy.special import expit

from penchant_models.arrays import Flags, Floats
from penchant_models.propensity import boosting
from penchant_models.propensity.boosting import SLOW, Rows, Size, deepest_that_pays, log_odds
from penchant_models.propensity.columns import encode, read_features
from penchant_models.propensity.features import Schema
from penchant_models.propensity.quality import log_losses
from penchant_models.propensity.scorer import Scorer
from penchant_models.propensity.split import LAST_QUARTER, QUARTERS

_STRIDE = 5
"""The trials are measured each time that they have grown by so many trees."""


@dataclass(frozen=True, slots=True)
class Trials:
    boosters: dict[int, xgb.Booster]
    """The trials' trees, by the quarter that each has not learned from."""

    @classmethod
    def of(cls, scorer: Scorer) -> Self:
        """A model that has none kept its held-out rows from the served trees, which are then its trial."""
        saved = scorer.trials or {LAST_QUARTER: scorer.xgboost_model}
        return cls({quarter: xgb.Booster(model_file=bytearray(trees)) for quarter, trees in saved.items()})

    def covers(self, quarters: NDArray[np.intp]) -> Flags:
        return np.isin(quarters, list(self.boosters))

    def scores(self, matrix: NDArray[np.float32], quarters: NDArray[np.intp]) -> Floats:
        """Each row's score by the trial that is blind to its quarter, which must be covered."""
        margins = np.zeros(len(matrix))
        for quarter in np.unique(quarters).tolist():
            margins[quarters == quarter] = log_odds(self.boosters[quarter], matrix[quarters == quarter])
        return np.asarray(expit(margins))

    def save(self) -> dict[int, bytes]:
        return {quarter: bytes(booster.save_raw()) for quarter, booster in self.boosters.items()}


def held_out_scores(scorer: Scorer, held_out: pl.DataFrame) -> Floats:
    """The scores of rows of the model's own held-out quarter, by trees that have not learned from them."""
    matrix = encode(scorer.schema, read_features(scorer.schema, held_out))
    return Trials.of(scorer).scores(matrix, np.full(len(matrix), LAST_QUARTER))


@dataclass(frozen=True, slots=True)
class _Attempt:
    """A trial for each quarter, all of one depth and grown past their best."""

    depth: int
    boosters: list[xgb.Booster]
    losses: Floats
    """(strides, quarters) Each trial's summed log loss on the quarter that it is blind to."""

    def best(self, judges: Flags) -> Size:
        """The number of trees with the least loss on the marked quarters."""
        curve = self.losses[:, judges].sum(axis=1)
        return Size(self.depth, SLOW, _STRIDE * (int(curve.argmin()) + 1), float(curve.min()))


def cross_fit(
    schema: Schema, rows: Rows, quarters: NDArray[np.intp], depth: int | None, seed: int
) -> tuple[Size, Trials]:
    """The size for trees on all the rows, and a trial for each quarter, whose own size the other quarters chose."""
    folds = []
    for quarter in range(QUARTERS):
        learned, watched = rows.take(quarters != quarter).binned(schema), rows.take(quarters == quarter)
        folds.append((learned, watched.binned(schema, learned), watched))
    attempts: dict[int, _Attempt] = {}

    def choose(judges: Flags, depths: Sequence[int]) -> Size:
        sizes = (attempt(depth).best(judges) for depth in depths)
        return deepest_that_pays(next(sizes), sizes)

    def attempt(depth: int) -> _Attempt:
        if depth not in attempts:
            attempts[depth] = _attempt(schema, folds, depth, seed)
        return attempts[depth]

    size = choose(np.ones(QUARTERS, bool), boosting.depths_to_try(depth, len(rows) * LAST_QUARTER // QUARTERS))
    own = [choose(np.arange(QUARTERS) != quarter, list(attempts)) for quarter in range(QUARTERS)]
    trials = {quarter: attempts[its.depth].boosters[quarter][: its.trees] for quarter, its in enumerate(own)}
    return replace(size, trees=boosting.trees_for(size.trees, QUARTERS / LAST_QUARTER)), Trials(trials)


def _attempt(schema: Schema, folds: Sequence[tuple[xgb.DMatrix, xgb.DMatrix, Rows]], depth: int, seed: int) -> _Attempt:
    """The trials grow in step, until together they have stopped improving."""
    parameters = boosting.parameters_for(schema, depth, SLOW, seed)
    boosters = [xgb.Booster(parameters, [learned, binned]) for learned, binned, _ in folds]
    losses: list[list[float]] = []
    for grown in range(0, boosting.MAX_TREES, _STRIDE):
        losses.append([])
        for booster, (learned, binned, watched) in zip(boosters, folds, strict=True):
            for tree in range(grown, grown + _STRIDE):
                booster.update(learned, tree)
            scores = booster.predict(binned, validate_features=False).astype(np.float64)
            losses[-1].append(float(watched.weights @ log_losses(watched.bought, scores)))
        if grown - _STRIDE * np.sum(losses, axis=1).argmin() >= boosting.PATIENCE:
            break
    return _Attempt(depth, boosters, np.array(losses))
