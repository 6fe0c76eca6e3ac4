"""The analysis of a finished test, from an upload or a source."""

from penchant.domain.reading import ReadOptions
from penchant.operations.installation import Installation
from penchant.operations.jobs.inputs import at_hand
from penchant_models.experiments.config import AnalysisConfig
from penchant_models.experiments.report import Analysis


def analyze(installation: Installation, data: str, reading: ReadOptions, config: AnalysisConfig) -> Analysis:
    """Heavy: a server calls this through `pool.apart`."""
    from penchant.operations.experiments import files

    with at_hand(installation, data, reading) as found:
        return files.analyze(*found, config)
