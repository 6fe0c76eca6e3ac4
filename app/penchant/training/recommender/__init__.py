"""Recommenders: personal offers from purchases, views or ratings."""

from typing import TYPE_CHECKING

from penchant.domain.kinds import RECOMMENDER
from penchant.training.stored import Stored
from penchant.training.trainer import Exports, Trainer
from penchant_models.recommend.config import RecommenderConfig

if TYPE_CHECKING:
    from penchant.training.comparison import Comparison
    from penchant.training.journal import Journalled
    from penchant.training.run import Run, Trained
    from penchant_models.recommend import Recommender


class RecommenderTrainer(Trainer[RecommenderConfig]):
    kind, options = RECOMMENDER, RecommenderConfig

    def train(self, run: "Run[RecommenderConfig]") -> "Trained":
        from penchant.training.recommender.train import train

        return train(run)

    def load(self, model: Stored) -> "Recommender":
        from penchant.training.recommender.load import load

        return load(model)

    def exports(self) -> Exports:
        from penchant.training.recommender.export import EXPORTS

        return EXPORTS

    def read_journal(self, run: "Run[RecommenderConfig]") -> "Journalled":
        from penchant.training.recommender.journal import read

        return read(run)

    def outcome(self, model: Stored) -> str:
        return "the next item"

    def items(self, model: Stored) -> list[str]:
        return model.of(RECOMMENDER).scorer.manifest.items

    def size(self, model: Stored) -> int:
        return model.of(RECOMMENDER).report.orders

    def compare(self, run: "Run[RecommenderConfig]", new: Stored, live: Stored) -> "Comparison":
        from penchant.training.offer_comparison import on_later_orders

        return on_later_orders(run, live, self.train)
