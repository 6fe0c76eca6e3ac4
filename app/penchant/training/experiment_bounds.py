"""Works out what a readout leaves out or caps, and whether too little is left to bear a verdict."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import polars as pl
from sqlalchemy import Connection

from penchant.domain.experiments import Bounds, Experiment, Metric
from penchant.storage import tallies
from penchant_models.crowds import ENOUGH_ROWS, PROXY_ADVICE, Crowds, rests_on_few
from penchant_models.experiments import screening
from penchant_models.experiments.extremes import capped
from penchant_models.experiments.report import Capped, LeftOut

ENOUGH_VISITORS = 1000
_TOTALS = {
    "type": pl.String,
    "visitor_id": pl.String,
    "address_hash": pl.String,
    "count": pl.Float64,
    "value": pl.Float64,
}


class Bounded(NamedTuple):
    bounds: Bounds
    capped: list[Capped]
    left_out: list[LeftOut]
    doubt: str | None
    """Why there can be no verdict. No address is then left out, so that the figures show all that was reported."""
    outcomes: dict[str, pl.DataFrame]
    """For each type of event, the rows of `reported` that count."""


def bound(connection: Connection, experiment: Experiment, phase: int, start: datetime, end: datetime) -> Bounded:
    enrolling = tallies.crowded_addresses(connection, experiment, phase, end)
    doubt = _doubt(enrolling, "visitors", ENOUGH_VISITORS)
    metrics = {name: Metric.named(name) for name in experiment.metrics}

    def totals(crowded: list[str]) -> dict[str, pl.DataFrame]:
        frame = reported(connection, experiment, phase, start, end, crowded)
        return {metric.event_type: frame.filter(type=metric.event_type) for metric in metrics.values()}

    by_type, crowds = totals([] if doubt else enrolling.addresses), dict[str | None, Crowds]({None: enrolling})
    for event_type, outcomes in by_type.items():
        measures = {metric.measure for metric in metrics.values() if metric.event_type == event_type}
        crowds[event_type] = screening.reporting_crowds(outcomes, measures)
    deciding = metrics[experiment.metric].event_type
    if not doubt and (doubt := _doubt(crowds[deciding], f"visitors with a {deciding}")) and enrolling.addresses:
        by_type = totals([])
    crowds = {} if doubt else {event_type: crowd for event_type, crowd in crowds.items() if crowd.addresses}
    reporting = {event_type: crowd.addresses for event_type, crowd in crowds.items() if event_type}
    extremes = []
    kept = {event_type: screening.without(rows, reporting.get(event_type, [])) for event_type, rows in by_type.items()}
    for name, (event_type, measure) in metrics.items():
        if measure != "any" and (extreme := capped(name, screening.totals(kept[event_type], measure))):
            extremes.append(extreme)
    caps = {extreme.metric: extreme.cap for extreme in extremes}
    return Bounded(
        Bounds(enrolling=[] if doubt else enrolling.addresses, reporting=reporting, caps=caps),
        extremes,
        [LeftOut(event_type=of, addresses=len(each.addresses), visitors=each.left_out) for of, each in crowds.items()],
        doubt,
        kept,
    )


def reported(
    connection: Connection, experiment: Experiment, phase: int, start: datetime, end: datetime, crowded: Sequence[str]
) -> pl.DataFrame:
    """What each address reported of each enrolled visitor, by type of event: `any`, `count` and `value`."""
    rows = tallies.visitor_totals(connection, experiment, phase, start, end, crowded)
    frame = pl.DataFrame(list(map(tuple, rows)), _TOTALS, orient="row")
    return frame.with_columns(any=(pl.col("count") > 0).cast(pl.Float64))


def _doubt(crowds: Crowds, who: str, enough: int = ENOUGH_ROWS) -> str | None:
    if not rests_on_few(crowds.kept, crowds.left_out, enough):
        return None
    where = "one address" if len(crowds.addresses) == 1 else f"{len(crowds.addresses):,} addresses"
    return (
        f"{crowds.left_out:,} of the {crowds.left_out + crowds.kept:,} {who} came from {where}, "
        f"so a verdict would rest on too few sources. {PROXY_ADVICE}"
    )
