"""XGBoost's trees in its JSON form, in which they can be read and changed."""

import json
import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import xgboost as xgb

Tree: TypeAlias = dict[str, Any]
"""Lists with an entry for each node, parents before children. A leaf's `split_conditions` is its value."""


class Split(NamedTuple):
    """A number goes left when below `threshold`, and a level when not in `right_levels`."""

    feature: int
    threshold: float | None
    right_levels: tuple[int, ...]
    missing_goes_left: bool


class Ensemble:
    """A copy of a binary logistic model. Its log-odds are `start` plus one leaf of each of `trees`."""

    def __init__(self, booster: xgb.Booster) -> None:
        self._model = json.loads(booster.save_raw("json"))
        learner = self._model["learner"]
        self.trees: list[Tree] = learner["gradient_booster"]["model"]["trees"]
        (rate,) = json.loads(learner["learner_model_param"]["base_score"])
        self.start = math.log(rate / (1 - rate))

    def stretch(self, slope: float, shift: float) -> None:
        """Maps the log-odds by a straight line. Folded into the leaves, it keeps them the sum of the SHAP values."""
        each = (shift + (slope - 1) * self.start) / len(self.trees)
        for tree in self.trees:
            tree.update(scaled(tree, slope, each))

    def to_booster(self) -> xgb.Booster:
        return xgb.Booster(model_file=bytearray(json.dumps(self._model).encode()))


def trees_of(booster: xgb.Booster) -> list[Tree]:
    trees: list[Tree] = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    return trees


def scaled(tree: Tree, slope: float, shift: float = 0.0) -> Tree:
    """The tree with its leaves mapped by a straight line."""
    nodes = zip(tree["split_conditions"], tree["left_children"], strict=True)
    return tree | {"split_conditions": [slope * value + shift if left < 0 else value for value, left in nodes]}


def split_at(tree: Tree, node: int) -> Split:
    feature, missing_goes_left = tree["split_indices"][node], bool(tree["default_left"][node])
    if not tree["split_type"][node]:
        return Split(feature, float(np.float32(tree["split_conditions"][node])), (), missing_goes_left)
    place = tree["categories_nodes"].index(node)
    first = tree["categories_segments"][place]
    levels = tree["categories"][first : first + tree["categories_sizes"][place]]
    return Split(feature, None, tuple(levels), missing_goes_left)
