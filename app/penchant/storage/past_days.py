"""Keeps the sums of a running experiment's past days, so that a readout adds up only the days since the last.

With them goes a fingerprint of the journal's rows for those days. If they have changed, all is added up again.
"""

from datetime import datetime

from sqlalchemy import Connection, select, update

from penchant.domain.experiments import Bounds, Experiment
from penchant.storage import tallies
from penchant.storage.database import Database
from penchant.storage.experiments import experiments
from penchant.storage.results.hourly import SETTLED_AFTER
from penchant_models.config import Strict
from penchant_models.experiments.moments import Cell


class _PastDays(Strict):
    phase: int
    metrics: list[str]
    bounds: Bounds = Bounds()
    days: int
    rows: str | tuple[int, int]
    """Their fingerprint. The first schema kept two counts, which match none."""
    cells: list[Cell]


def cells(
    database: Database, experiment: Experiment, phase: int, start: datetime, end: datetime, bounds: Bounds
) -> list[Cell]:
    """The same as `tallies.cells`."""
    days = (end - start - SETTLED_AFTER).days
    with database.read() as connection:
        kept = _still_true(connection, experiment, phase, start, days, bounds)
        # Counted before the sums are made, so that a row which comes meanwhile shows next time.
        rows = tallies.fingerprint(connection, experiment, phase, start, days) if days > kept.days else kept.rows
        found = kept.cells + tallies.cells(connection, experiment, phase, start, end, bounds, after_day=kept.days)
    if days > kept.days:
        past = kept.model_copy(update={"days": days, "rows": rows, "cells": [c for c in found if c.day <= days]})
        with database.write() as connection:
            own = update(experiments).where(experiments.c.id == experiment.id)
            connection.execute(own.values(past_days=past.model_dump_json()))
    return found


def _still_true(
    connection: Connection, experiment: Experiment, phase: int, start: datetime, days: int, bounds: Bounds
) -> _PastDays:
    if document := connection.scalar(select(experiments.c.past_days).where(experiments.c.id == experiment.id)):
        kept = _PastDays.model_validate_json(document)
        fits = (kept.phase, kept.metrics, kept.bounds) == (phase, experiment.metrics, bounds) and kept.days <= days
        if fits and kept.rows == tallies.fingerprint(connection, experiment, phase, start, kept.days):
            return kept
    return _PastDays(phase=phase, metrics=experiment.metrics, bounds=bounds, days=0, rows="", cells=[])
