"""An experiment's visitors one by one, with their journalled chances and their bounded outcomes."""

from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from penchant.domain.experiments import TEST, Experiment, Metric
from penchant.domain.versions import Version
from penchant.storage import first_exposures, models
from penchant.storage.database import Database
from penchant.storage.frames import select_frames
from penchant.tables.roles import squeeze
from penchant.training.experiment_bounds import Bounded, bound
from penchant.training.sent import columns_of
from penchant.training.stored import Origin
from penchant_models.arrays import Floats
from penchant_models.experiments.adaptive_readout import Run
from penchant_models.experiments.readout import DIMENSIONS, NO_LEVEL
from penchant_models.experiments.traffic import Stakes, Traffic

DAY = timedelta(1)
MAX_PERSONAL_VISITORS = 200_000
"""A personal allocation learns from so many of the latest."""


class Enrolled(NamedTuple):
    run: Run
    bounded: Bounded
    visitors: pl.DataFrame
    """Their `visitor_id` and `at`, in the run's order."""


def read(database: Database, experiment: Experiment, end: datetime, by: Version | None = None) -> Enrolled:
    """The test up to `end`. `by` replaces its kind's main model in the breakdown."""
    start, ended_at = experiment.period(TEST)
    with database.read() as connection:
        bounded = bound(connection, experiment, TEST, start, end)
    query = first_exposures.exposed(experiment, end, bounded.bounds.enrolling, by)
    visitors = pl.concat(select_frames(database, query)).sort("at", "visitor_id")
    traffic = Traffic(
        arms=visitors["arm"].to_numpy().astype(np.intp),
        chances=chances_of(experiment, visitors["chances"]),
        days=(visitors["at"] - start).dt.total_microseconds().to_numpy() / (DAY / timedelta.resolution),
        outcomes={name: totals_of(visitors, bounded, name) for name in experiment.metrics},
        covariate=visitors["covariate"].to_numpy() if experiment.covariate else None,
    )
    names = [arm.name for arm in experiment.arms]
    run = Run(
        traffic,
        Stakes(names, experiment.metric, experiment.worth, np.array([arm.cost for arm in experiment.arms], float)),
        shares=dict(zip(names, experiment.shares, strict=True)),
        start=start,
        elapsed_days=(end - start) / DAY,
        window_days=experiment.window_hours / 24,
        learned=experiment.learned,
        ended=ended_at is not None or end == experiment.planned_end,
        doubt=bounded.doubt,
        groups={name: visitors[name].fill_null(NO_LEVEL).to_numpy().astype(str) for name in DIMENSIONS},
    )
    return Enrolled(run, bounded, visitors["visitor_id", "at"])


def chances_of(experiment: Experiment, journalled: pl.Series) -> Floats:
    """(visitors, arms) Those of a fixed split are its weights."""
    if not experiment.adapts or journalled.is_empty():
        return np.tile(experiment.shares, (len(journalled), 1))
    return journalled.str.json_decode(pl.List(pl.Float64)).list.to_array(len(experiment.arms)).to_numpy()


def totals_of(visitors: pl.DataFrame, bounded: Bounded, name: str) -> Floats:
    """Each visitor's total of a metric, within its cap."""
    event_type, measure = Metric.named(name)
    by_visitor = bounded.outcomes[event_type].group_by("visitor_id").agg(total=pl.sum(measure))
    totals = visitors.join(by_visitor, "visitor_id", "left", maintain_order="left")["total"].fill_null(0).to_numpy()
    cap = bounded.bounds.caps.get(name, np.inf)
    return np.asarray(1.0 * (totals > 0) if measure == "any" else totals.clip(-cap, cap))


def latest_facts(database: Database, experiment: Experiment, enrolled: Enrolled) -> pl.DataFrame | None:
    """What was known at first exposure of the latest visitors who count, as far back as that is kept."""
    visitors = enrolled.visitors[: len(enrolled.run.counted)].tail(MAX_PERSONAL_VISITORS)
    if visitors.is_empty():
        return None
    known = pl.concat(select_frames(database, first_exposures.facts_since(experiment, visitors["at"][0])))
    facts = visitors.join(known, "visitor_id", "left", maintain_order="left")["facts"]
    columns = columns_of(facts.filter(facts.is_not_null().cum_max()).fill_null("{}"))
    barred = _sensitive(database)
    return pl.DataFrame(
        {
            name: column
            for name, column in columns.items()
            if column.dtype != pl.Date and squeeze(name.removeprefix("customer.traits.")) not in barred
        }
    )


def _sensitive(database: Database) -> set[str]:
    """The columns that some live model was told never to use, which no allocation may use either."""
    with database.read() as connection:
        origins = [models.read_part(connection, version, "origin") for version in models.live_versions(connection)]
    named = (Origin.model_validate_json(origin).options.get("sensitive") for origin in origins if origin)
    return {squeeze(str(name)) for names in named if isinstance(names, list) for name in names}
