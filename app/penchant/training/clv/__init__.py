"""Customer lifetime value."""

from typing import TYPE_CHECKING

from penchant.domain.kinds import CLV
from penchant.training.stored import Stored
from penchant.training.trainer import Exports, Trainer
from penchant_models.lifetime.config import LifetimeConfig

if TYPE_CHECKING:
    from penchant.training.contest import Contest
    from penchant.training.journal import Journalled
    from penchant.training.run import Run, Trained


class ClvTrainer(Trainer[LifetimeConfig]):
    kind, options = CLV, LifetimeConfig

    def train(self, run: "Run[LifetimeConfig]") -> "Trained":
        from penchant.training.clv.train import train

        return train(run)

    def exports(self) -> Exports:
        from penchant.training.clv.export import EXPORTS

        return EXPORTS

    def read_journal(self, run: "Run[LifetimeConfig]") -> "Journalled":
        from penchant.training.clv.journal import read

        return read(run)

    def contest(self, run: "Run[LifetimeConfig]", trained: "Trained", live: Stored) -> "Contest":
        from penchant.training.clv.contest import contest

        return contest(run, live)
