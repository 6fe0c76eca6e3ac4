"""Customer lifetime value."""

from typing import TYPE_CHECKING

from penchant.domain.kinds import CLV
from penchant.training.clv.options import Options
from penchant.training.stored import Stored
from penchant.training.trainer import Exports, Trainer

if TYPE_CHECKING:
    from penchant.training.comparison import Comparison
    from penchant.training.journal import Journalled
    from penchant.training.run import Run, Trained
    from penchant_models.lifetime import Valuation


class ClvTrainer(Trainer[Options]):
    kind, options = CLV, Options

    def train(self, run: "Run[Options]") -> "Trained":
        from penchant.training.clv.train import train

        return train(run)

    def load(self, model: Stored) -> "Valuation":
        from penchant.training.clv.export import values
        from penchant_models.lifetime import Valuation
        from penchant_models.parts import Parts

        return Valuation(Parts.here(*values(model)), model.of(CLV).report)

    def exports(self) -> Exports:
        from penchant.training.clv.export import EXPORTS

        return EXPORTS

    def read_journal(self, run: "Run[Options]") -> "Journalled":
        from penchant.training.clv.journal import read

        return read(run)

    def outcome(self, model: Stored) -> str:
        return "the value of renewals" if model.of(CLV).report.subscriptions else "the value of purchases"

    def compare(self, run: "Run[Options]", new: Stored, live: Stored) -> "Comparison":
        from penchant.training.clv.compare import compare

        return compare(run, live)
