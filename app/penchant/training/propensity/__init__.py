"""Propensity models: who is likely to buy, and why."""

from typing import TYPE_CHECKING

from penchant.domain.kinds import PROPENSITY
from penchant.training.propensity.options import Options
from penchant.training.stored import Stored
from penchant.training.trainer import Exports, Trainer

if TYPE_CHECKING:
    from penchant.training.contest import Contest
    from penchant.training.journal import Journalled
    from penchant.training.run import Run, Trained


class PropensityTrainer(Trainer[Options]):
    kind, options = PROPENSITY, Options

    def train(self, run: "Run[Options]") -> "Trained":
        from penchant.training.propensity.train import train

        return train(run)

    def exports(self) -> Exports:
        from penchant.training.propensity.export import EXPORTS

        return EXPORTS

    def read_journal(self, run: "Run[Options]") -> "Journalled":
        from penchant.training.propensity.journal import read

        return read(run)

    def contest(self, run: "Run[Options]", trained: "Trained", live: Stored) -> "Contest":
        from penchant.training.propensity.contest import contest

        return contest(run, trained, live)
