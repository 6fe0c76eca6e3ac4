"""Association rules from past baskets."""

from typing import TYPE_CHECKING

from penchant.domain.kinds import BASKETS
from penchant.training.baskets.options import Options
from penchant.training.stored import Stored
from penchant.training.trainer import Exports, Trainer

if TYPE_CHECKING:
    from penchant.training.contest import Contest
    from penchant.training.journal import Journalled
    from penchant.training.run import Run, Trained


class BasketsTrainer(Trainer[Options]):
    kind, options = BASKETS, Options

    def train(self, run: "Run[Options]") -> "Trained":
        from penchant.training.baskets.train import train

        return train(run)

    def exports(self) -> Exports:
        from penchant.training.baskets.export import EXPORTS

        return EXPORTS

    def read_journal(self, run: "Run[Options]") -> "Journalled":
        from penchant.training.baskets.journal import read

        return read(run)

    def contest(self, run: "Run[Options]", trained: "Trained", live: Stored) -> "Contest":
        from penchant.training.offer_contest import contest

        return contest(run, live, self.train)
