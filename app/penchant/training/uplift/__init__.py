"""Uplift models: whom an offer changes."""

from typing import TYPE_CHECKING

from penchant.domain.kinds import UPLIFT
from penchant.training.stored import Stored
from penchant.training.trainer import Exports, Trainer
from penchant.training.uplift.options import Options

if TYPE_CHECKING:
    from penchant.training.comparison import Comparison
    from penchant.training.journal import Journalled
    from penchant.training.run import Run, Trained
    from penchant_models.uplift import Uplift


class UpliftTrainer(Trainer[Options]):
    kind, options = UPLIFT, Options

    def train(self, run: "Run[Options]") -> "Trained":
        from penchant.training.uplift.train import train

        return train(run)

    def load(self, model: Stored) -> "Uplift":
        from penchant_models.uplift import Uplift

        own = model.of(UPLIFT)
        return Uplift(own.scorer, own.report, model.rows("evidence"))

    def exports(self) -> Exports:
        from penchant.training.uplift.export import EXPORTS

        return EXPORTS

    def read_journal(self, run: "Run[Options]") -> "Journalled":
        from penchant.training.uplift.experiment import read

        return read(run)

    def outcome(self, model: Stored) -> str:
        report = model.of(UPLIFT).report
        control, *others = (arm.name for arm in report.arms)
        return f"the effect on {report.metric} of {' and '.join(others)}, over {control}"

    def compare(self, run: "Run[Options]", new: Stored, live: Stored) -> "Comparison":
        from penchant.training.uplift.compare import compare

        return compare(new.of(UPLIFT), live.of(UPLIFT))
