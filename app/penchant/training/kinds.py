"""The trainer of each kind of model."""

from collections.abc import Iterable
from typing import Any

from penchant.training.baskets import BasketsTrainer
from penchant.training.clv import ClvTrainer
from penchant.training.propensity import PropensityTrainer
from penchant.training.recommender import RecommenderTrainer
from penchant.training.similar import SimilarTrainer
from penchant.training.stored import Stored
from penchant.training.trainer import Trainer
from penchant.training.uplift import UpliftTrainer

_ALL: list[Trainer[Any]] = [
    PropensityTrainer(),
    RecommenderTrainer(),
    BasketsTrainer(),
    SimilarTrainer(),
    ClvTrainer(),
    UpliftTrainer(),
]
TRAINERS = {trainer.kind.name: trainer for trainer in _ALL}


def items_of(model: Stored) -> Iterable[str]:
    return TRAINERS[model.kind.name].items(model)
