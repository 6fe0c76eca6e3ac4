"""Similar items from a catalogue."""

from typing import TYPE_CHECKING

from penchant.domain.kinds import SIMILAR
from penchant.training.similar.options import Options
from penchant.training.stored import Stored
from penchant.training.trainer import Exports, Trainer

if TYPE_CHECKING:
    from penchant.training.comparison import Comparison
    from penchant.training.journal import Journalled
    from penchant.training.run import Run, Trained
    from penchant_models.similar import Similar


class SimilarTrainer(Trainer[Options]):
    kind, options = SIMILAR, Options

    def train(self, run: "Run[Options]") -> "Trained":
        from penchant.training.similar.train import train

        return train(run)

    def load(self, model: Stored) -> "Similar":
        from penchant_models.similar import Similar

        own = model.of(SIMILAR)
        return Similar(own.scorer, own.report)

    def exports(self) -> Exports:
        from penchant.training.similar.export import EXPORTS

        return EXPORTS

    def read_journal(self, run: "Run[Options]") -> "Journalled":
        from penchant.training.similar.journal import read

        return read(run)

    def outcome(self, model: Stored) -> str:
        return "which items are alike"

    def items(self, model: Stored) -> list[str]:
        return model.of(SIMILAR).scorer.manifest.items

    def compare(self, run: "Run[Options]", new: Stored, live: Stored) -> "Comparison":
        from penchant.training.similar.compare import compare

        return compare(run, new, live)
