"""Regression trees grown in stages, once without each fold of the rows and once on all of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xgboost as xgb

from penchant_models.arrays import Flags, Floats
from penchant_models.propensity.boosting import feature_types
from penchant_models.propensity.trees import Tree, trees_of
from penchant_models.threads import in_threads
from penchant_models.uplift.study import FOLDS, Study

_PARAMETERS = {"max_bin": 32, "colsample_bynode": 0.6, "max_cat_threshold": 8, "base_score": 0, "nthread": 1}
_MIN_LEAF_ROWS = 20


class Stage(NamedTuple):
    """A run of trees. Each leaf holds at least `leaf_share` of the rows."""

    trees: int
    depth: int
    learning_rate: float
    leaf_share: float
    least_gain: float = 0
    """What a split must explain, in variances of the target. Noise alone seldom reaches 10."""


@dataclass(frozen=True, slots=True)
class Staged:
    """Trees that predict a target's distance from its mean. Model `FOLDS` saw every fold."""

    boosters: Sequence[xgb.Booster]
    ends: Sequence[int]
    """The number of trees after each stage."""
    blind: Floats
    """(rows, stages) Each row's prediction after each stage, by the model that did not see its fold."""

    def trees(self, model: int) -> list[Tree]:
        return trees_of(self.boosters[model])[: self.ends[-1]]


def grow(
    study: Study, among: Flags, target: Floats, weights: Floats, stages: Sequence[Stage], least: int, seed: int
) -> Staged:
    """Learns from the rows `among`. After the `least` first stages, it goes on while blind predictions improve."""
    target = target - np.average(target[among], weights=weights[among])
    weights = weights / weights[among].mean()
    variance = np.mean((weights * target)[among] ** 2)

    def begin(model: int) -> tuple[xgb.Booster, xgb.DMatrix]:
        rows = among & (study.folds != model)
        binned = xgb.QuantileDMatrix(
            study.matrix[rows],
            target[rows],
            weight=weights[rows],
            feature_types=feature_types(study.schema),
            enable_categorical=True,
            max_bin=_PARAMETERS["max_bin"],
            nthread=1,
        )
        return xgb.Booster(_PARAMETERS | {"seed": seed}, [binned]), binned

    models, blind, ends = in_threads(begin, range(FOLDS + 1)), np.zeros((len(target), len(stages))), [0]
    unseen = [study.matrix[study.folds == fold] for fold in range(FOLDS)]

    def extend(model: int) -> None:
        (booster, binned), place = models[model], len(ends) - 1
        stage = stages[place]
        leaf_rows = max(_MIN_LEAF_ROWS, stage.leaf_share * binned.num_row())
        booster.set_param(
            {
                "gamma": stage.least_gain * variance,
                "max_depth": stage.depth,
                "eta": stage.learning_rate,
                "min_child_weight": leaf_rows,
            }
        )
        for tree in range(ends[-1], ends[-1] + stage.trees):
            booster.update(binned, tree)
        if model < FOLDS and len(unseen[model]):
            added = booster.inplace_predict(unseen[model], iteration_range=(ends[-1], ends[-1] + stage.trees))
            blind[study.folds == model, place:] += added[:, None]

    def loss(place: int) -> float:
        return float(np.average((target - blind[:, place])[among] ** 2, weights=weights[among]))

    for place, stage in enumerate(stages):
        in_threads(extend, range(FOLDS + 1))
        if place >= least and loss(place) >= loss(place - 1):
            break
        ends.append(ends[-1] + stage.trees)
        if place >= least - 1 > 0 and loss(place) >= loss(place - 1):
            break
    return Staged([booster for booster, _ in models], ends[1:], blind[:, : len(ends) - 1])
