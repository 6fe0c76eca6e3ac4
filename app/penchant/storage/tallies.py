"""An experiment's sums by arm and day, made in the database. No visitor's row travels.

A visitor's outcome grows as they return, and the statistics need its square as it stood on each day. So each event
contributes the change in its visitor's square, and the changes up to any day add up to that day's sum of squares.
"""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Integer, Subquery, case, cast, func, literal, select

from penchant.domain.experiments import Experiment, Metric
from penchant.storage.exposures import exposures
from penchant.storage.journal import events
from penchant.storage.metadata import Moment
from penchant_models.experiments.moments import Cell, Moments

NEGLIGIBLE = 1e-7
"""Less than this is no money. It is what rounding leaves of a refund, and Postgres refuses a square that underflows."""
_SUMMED = ("count", "value")

# Postgres cannot know that a computed day has few values, or that a young experiment already has many rows. Left to
# guess, it sorts what it could hash and probes an index a million times. One process leaves the other cores to serving.
_SCAN_SETTINGS = (
    "SET LOCAL work_mem = '256MB'; SET LOCAL jit = off; SET LOCAL enable_nestloop = off; "
    "SET LOCAL enable_sort = off; SET LOCAL enable_mergejoin = off; SET LOCAL max_parallel_workers_per_gather = 0"
)


def prepare_to_scan(connection: Connection) -> None:
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(_SCAN_SETTINGS)


def days_since(connection: Connection, start: datetime, moment: ColumnElement[datetime]) -> ColumnElement[int]:
    """Whole periods of 24 hours."""
    since = literal(start, Moment())
    if connection.dialect.name == "sqlite":
        return cast(func.julianday(moment) - func.julianday(since), Integer)
    return cast(func.date_part("day", moment - since), Integer)


def amount(measure: str) -> ColumnElement[Any]:
    """What an event adds to a metric. A return lowers revenue, but is no conversion."""
    if measure == "value":
        return case((func.abs(events.c.value) > NEGLIGIBLE, events.c.value), else_=0.0)
    return case(((events.c.type == "purchase") & (events.c.value < 0), 0.0), else_=1.0)


def tally(
    connection: Connection, experiment: Experiment, phase: int, start: datetime, end: datetime
) -> tuple[list[Cell], dict[int, int]]:
    """The cells of a phase up to `end`, and its visitors by bucket if the buckets opened at different times."""
    prepare_to_scan(connection)
    enrolled = (exposures.c.experiment_id == experiment.id) & (exposures.c.phase == phase) & (exposures.c.at < end)
    cells = list(_visitors(connection, enrolled, start))
    metrics = {name: Metric.named(name) for name in experiment.metrics}
    counted = enrolled & events.c.type.in_({metric.event_type for metric in metrics.values()})
    counted &= (events.c.received_at >= start) & (events.c.received_at < end) & (events.c.at >= exposures.c.at)
    cells += _outcomes(connection, _running_totals(connection, counted, start), metrics)
    if len(experiment.openings(phase)) == 1:
        return cells, {}
    by_bucket = select(exposures.c.bucket, func.count()).where(enrolled).group_by(exposures.c.bucket)
    return cells, dict(connection.execute(by_bucket).all())


def _visitors(connection: Connection, enrolled: ColumnElement[bool], start: datetime) -> Iterator[Cell]:
    x = exposures.c.covariate
    since = days_since(connection, start, exposures.c.at).label("day")
    keys = exposures.c.arm, exposures.c.segment, exposures.c.value_bin, since
    query = select(*keys, func.count(), func.count(x), func.sum(x), func.sum(x * x)).where(enrolled).group_by(*keys)
    for arm, segment, value_bin, day, n, known, xs, xxs in connection.execute(query):
        yield Cell(None, arm, max(day, 0) + 1, Moments(n, known=known, x=xs or 0, xx=xxs or 0), segment, value_bin)


def _running_totals(connection: Connection, counted: ColumnElement[bool], start: datetime) -> Subquery:
    """Each event that counts, with what it adds, and its visitor's count and value of that type up to and with it."""
    visitor = exposures.c.visitor_id.collate("BINARY" if connection.dialect.name == "sqlite" else "C")
    window: dict[str, Any] = {"partition_by": (visitor, events.c.type), "order_by": events.c.received_at}
    return (
        select(
            *exposures.c["arm", "segment", "value_bin", "covariate"],
            days_since(connection, start, events.c.received_at).label("day"),
            events.c.type,
            *(amount(measure).label(f"{measure}_added") for measure in _SUMMED),
            *(
                func.sum(amount(measure)).over(**window, rows=(None, 0)).label(f"{measure}_after")
                for measure in _SUMMED
            ),
        )
        .join_from(events, exposures, events.c.visitor_id == exposures.c.visitor_id)
        .where(counted)
        .subquery()
    )


def _outcomes(connection: Connection, rows: Subquery, metrics: Mapping[str, Metric]) -> Iterator[Cell]:
    keys = rows.c["arm", "day", "segment", "value_bin"]
    sums = [
        func.sum(change).filter(rows.c.type == metric.event_type)
        for metric in metrics.values()
        for change in _changes(rows, metric.measure)
    ]
    for arm, day, segment, value_bin, *totals in connection.execute(select(*keys, *sums).group_by(*keys)):
        for place, name in enumerate(metrics):
            nonzero, y, yy, xy, y_known = (float(total or 0) for total in totals[5 * place : 5 * place + 5])
            yield Cell(name, arm, day + 1, Moments(0, nonzero, y, yy, xy=xy, y_known=y_known), segment, value_bin)


def _changes(rows: Subquery, measure: str) -> list[ColumnElement[Any]]:
    """What an event adds to `nonzero`, `y`, `yy`, `xy` and `y_known`."""
    source = "value" if measure == "value" else "count"
    added: ColumnElement[Any] = rows.c[f"{source}_added"]
    after, x = rows.c[f"{source}_after"], rows.c.covariate
    nonzero, squares = _is_nonzero(after) - _is_nonzero(after - added), added * (2 * after - added)
    if measure == "any":
        nonzero = added = squares = case((after == 1, added), else_=0.0)
    return [nonzero, added, squares, added * x, case((x.is_not(None), added))]


def _is_nonzero(total: ColumnElement[Any]) -> ColumnElement[Any]:
    return case((func.abs(total) > NEGLIGIBLE, 1), else_=0)
