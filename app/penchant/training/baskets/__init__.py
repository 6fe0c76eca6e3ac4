"""Association rules from past baskets."""

from typing import TYPE_CHECKING

from penchant.domain.kinds import BASKETS
from penchant.training.baskets.options import Options
from penchant.training.stored import Stored
from penchant.training.trainer import Exports, Trainer

if TYPE_CHECKING:
    from penchant.training.comparison import Comparison
    from penchant.training.journal import Journalled
    from penchant.training.run import Run, Trained
    from penchant_models.baskets import FittedBaskets


class BasketsTrainer(Trainer[Options]):
    kind, options = BASKETS, Options

    def train(self, run: "Run[Options]") -> "Trained":
        from penchant.training.baskets.train import train

        return train(run)

    def load(self, model: Stored) -> "FittedBaskets":
        from penchant.training.baskets.load import load

        return load(model)

    def exports(self) -> Exports:
        from penchant.training.baskets.export import EXPORTS

        return EXPORTS

    def read_journal(self, run: "Run[Options]") -> "Journalled":
        from penchant.training.baskets.journal import read

        return read(run)

    def outcome(self, model: Stored) -> str:
        return "what sells together"

    def items(self, model: Stored) -> list[str]:
        return model.rows("items", ["item"])["item"].to_list()

    def size(self, model: Stored) -> int:
        return model.of(BASKETS).report.baskets

    def objections(self, new: Stored, live: Stored) -> list[str]:
        from penchant.training.baskets.train import objections

        return objections(new.of(BASKETS).report, live.of(BASKETS).report)

    def compare(self, run: "Run[Options]", new: Stored, live: Stored) -> "Comparison":
        from penchant.training.offer_comparison import on_later_orders

        return on_later_orders(run, live, self.train)
