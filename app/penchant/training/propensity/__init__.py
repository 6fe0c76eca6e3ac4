"""Propensity models: who is likely to buy, and why."""

from typing import TYPE_CHECKING

from penchant.domain.kinds import PROPENSITY
from penchant.training.propensity.options import Options
from penchant.training.stored import Stored
from penchant.training.trainer import Exports, Trainer
from penchant_models.values import FLAG_WORDS, fold

if TYPE_CHECKING:
    from penchant.training.comparison import Comparison
    from penchant.training.journal import Journalled
    from penchant.training.run import Run, Trained
    from penchant_models.propensity import Propensity


class PropensityTrainer(Trainer[Options]):
    kind, options = PROPENSITY, Options

    def train(self, run: "Run[Options]") -> "Trained":
        from penchant.training.propensity.train import train

        return train(run)

    def load(self, model: Stored) -> "Propensity":
        from penchant_models.propensity import Propensity

        own = model.of(PROPENSITY)
        return Propensity(own.scorer, own.report, model.rows("sample"))

    def exports(self) -> Exports:
        from penchant.training.propensity.export import EXPORTS

        return EXPORTS

    def read_journal(self, run: "Run[Options]") -> "Journalled":
        from penchant.training.propensity.journal import read

        return read(run)

    def outcome(self, model: Stored) -> str:
        target, positive = model.of(PROPENSITY).report.target, model.origin.options.get("positive")
        is_yes = positive in (None, "1") or FLAG_WORDS.get(fold(str(positive)))
        return target if is_yes else f"{target} = {positive}"

    def size(self, model: Stored) -> int:
        return model.of(PROPENSITY).report.rows

    def objections(self, new: Stored, live: Stored) -> list[str]:
        from penchant.training.propensity.compare import objections

        return objections(new, live)

    def compare(self, run: "Run[Options]", new: Stored, live: Stored) -> "Comparison":
        from penchant.training.propensity.compare import compare

        return compare(run, new.of(PROPENSITY), live.of(PROPENSITY))
