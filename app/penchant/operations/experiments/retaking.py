"""Which stored readouts a void reaches, and whether the journal still holds enough to take them again."""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import Connection

from penchant.domain.experiments import HOLDBACK, TEST, Experiment
from penchant.operations.installation import Installation
from penchant.storage import experiments, tallies
from penchant_models.experiments.report import Readout

LEAST_SHARE_LEFT = 0.95
"""Of a readout's visitors. A few may have been erased, but a greater loss is the mark of an earlier pruning."""


class Reached(NamedTuple):
    experiment: Experiment
    phase: int
    can_follow: bool


def reached(installation: Installation, connection: Connection, moments: Collection[datetime]) -> Iterator[Reached]:
    """The phases that have a stored readout, and were measuring at one of these moments."""
    settings = installation.settings
    whole_since = installation.now() - timedelta(min(settings.journal_days, settings.event_days, settings.order_days))
    for experiment in experiments.every(connection):
        for phase in TEST, HOLDBACK:
            if stored := experiments.final_readout(connection, experiment, phase):
                start, end = experiment.period(phase)
                if end and any(start <= moment < end for moment in moments):
                    counted = sum(Readout.model_validate_json(stored).visitors.values())
                    left = tallies.enrolled(connection, experiment, phase, end)
                    yield Reached(experiment, phase, start >= whole_since and left >= LEAST_SHARE_LEFT * counted)
