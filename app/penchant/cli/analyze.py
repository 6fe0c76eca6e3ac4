"""`penchant experiments analyze`. It stands apart from the other commands because it needs no installation."""

import typer

from penchant.cli.command import command
from penchant.cli.options import Data
from penchant.cli.output import Answer
from penchant.domain.reading import ReadOptions
from penchant.operations.experiments.summary import of_analysis
from penchant_models.experiments.config import AnalysisConfig

app = typer.Typer()


@command(app)
def analyze(data: Data, config: AnalysisConfig, reading: ReadOptions) -> Answer:
    """Analyse the file of a finished test, as a single look."""
    from penchant.operations.experiments import files

    analysis = files.analyze(data, reading, config)
    return Answer(analysis, of_analysis(analysis))
