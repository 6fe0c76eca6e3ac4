"""An experiment's sums by arm and day, made in the database.

A visitor's outcome grows as they return, and the statistics need its square as it stood on each day. So each event
contributes the change in its visitor's square, and the changes up to any day add up to that day's sum of squares.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, Integer, Row, Subquery, case, cast, func, literal, or_, select

from penchant.domain.experiments import TEST, Bounds, Experiment, Metric
from penchant.domain.versions import Version
from penchant.storage.exposures import exposures
from penchant.storage.metadata import Moment
from penchant.storage.outcomes import outcomes
from penchant_models.crowds import Crowds, most_enrolled
from penchant_models.experiments.moments import Cell, Moments

NEGLIGIBLE = 1e-7
"""Less than this is no money. It is what rounding leaves of a refund, and Postgres refuses a square that underflows."""
_Groups = tuple[ColumnElement[str], ColumnElement[str]]
_SUMMED = ("count", "value")
_MARGIN = timedelta(seconds=1)
"""SQLite rounds the times from which it works out a day, so rows are picked by time with this to spare."""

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


def amount(sent: Subquery, measure: str) -> ColumnElement[Any]:
    """What one of `outcomes` adds to a metric. A return lowers revenue, but is no conversion."""
    if measure == "value":
        return case((func.abs(sent.c.value) > NEGLIGIBLE, sent.c.value), else_=0.0)
    return sent.c.counts


def cells(
    connection: Connection,
    experiment: Experiment,
    phase: int,
    start: datetime,
    end: datetime,
    bounds: Bounds,
    after_day: int = 0,
    by: Version | None = None,
) -> list[Cell]:
    """The cells of a phase up to `end`, without its first `after_day` days. `by` replaces its kind's main model."""
    prepare_to_scan(connection)
    arrived = enrolled = enrolled_in(experiment, phase, end, bounds.enrolling)
    sent = _sent(experiment, start, end)
    counted = enrolled & (sent.c.at >= exposures.c.at)
    for event_type, addresses in bounds.reporting.items():
        counted &= (sent.c.type != event_type) | _not_from(sent.c.address_hash, addresses)
    if after_day:
        since = start + timedelta(after_day) - _MARGIN
        arrived &= exposures.c.at >= since
        counted &= sent.c.visitor_id.in_(select(_sent(experiment, since, end).c.visitor_id))
    metrics = {name: Metric.named(name) for name in experiment.metrics}
    groups = groups_of(by)
    found = (
        *_visitors(connection, arrived, start, groups),
        *_outcomes(connection, _running_totals(connection, sent, counted, start, groups), metrics, bounds.caps),
    )
    return [cell for cell in found if cell.day > after_day]


def visitors_by_bucket(
    connection: Connection, experiment: Experiment, phase: int, end: datetime, bounds: Bounds
) -> dict[int, int]:
    prepare_to_scan(connection)
    query = select(exposures.c.bucket, func.count()).where(enrolled_in(experiment, phase, end, bounds.enrolling))
    return dict(connection.execute(query.group_by(exposures.c.bucket)).all())


def crowded_addresses(connection: Connection, experiment: Experiment, phase: int, end: datetime) -> Crowds:
    """The addresses that enrolled too many visitors.

    Counting by a hash's first three digits takes half the time, and nearly always shows that there is none.
    """
    prepare_to_scan(connection)
    enrolled, address, count = enrolled_in(experiment, phase, end), exposures.c.address_hash, func.count()
    digits = func.substr(address, 1, 3).label("digits")
    by_digits = dict(connection.execute(select(digits, count).where(enrolled).group_by(digits)).all())
    everyone = sum(by_digits.values())
    most = most_enrolled(everyone)
    suspects = [start for start, visitors in by_digits.items() if start and visitors > most]
    query = select(address, count).where(enrolled, digits.in_(suspects)).group_by(address).having(count > most)
    crowded = dict(connection.execute(query).all()) if suspects else {}
    return Crowds(sorted(crowded), sum(crowded.values()), everyone - sum(crowded.values()))


def visitor_totals(
    connection: Connection, experiment: Experiment, phase: int, start: datetime, end: datetime, crowded: Sequence[str]
) -> Sequence[Row[Any]]:
    """Rows of (type, visitor, address, count, value): what each address reported of each enrolled visitor."""
    prepare_to_scan(connection)
    sent = _sent(experiment, start, end)
    keys = sent.c["type", "visitor_id", "address_hash"]
    query = select(*keys, *(func.sum(amount(sent, measure)) for measure in _SUMMED))
    counted = enrolled_in(experiment, phase, end, crowded) & (sent.c.at >= exposures.c.at)
    joined = query.join_from(sent, exposures, sent.c.visitor_id == exposures.c.visitor_id)
    return connection.execute(joined.where(counted).group_by(*keys)).all()


def fingerprint(connection: Connection, experiment: Experiment, phase: int, start: datetime, days: int) -> str:
    """Changes with the exposures and outcomes on which the cells of the first `days` rest."""
    prepare_to_scan(connection)
    end = start + timedelta(days) + _MARGIN
    sent = _sent(experiment, start, end)
    count, changed_at = connection.execute(select(func.count(sent.c.visitor_id), func.max(sent.c.changed_at))).one()
    return f"{enrolled(connection, experiment, phase, end)} {count} {changed_at}"


def enrolled(connection: Connection, experiment: Experiment, phase: int, end: datetime) -> int:
    return connection.execute(select(func.count()).where(enrolled_in(experiment, phase, end))).scalar_one()


def evidence(
    connection: Connection,
    experiment: Experiment,
    metrics: Sequence[str],
    start: datetime,
    closed: datetime,
    end: datetime,
) -> int:
    """The visitors who came before `closed`, and the outcomes of these metrics before `end`, counted together."""
    prepare_to_scan(connection)
    sent = outcomes({Metric.named(name).event_type for name in metrics}, start, end)
    theirs = select(func.count()).join_from(sent, exposures, sent.c.visitor_id == exposures.c.visitor_id)
    counts = (
        select(func.count()).where(enrolled_in(experiment, TEST, closed)),
        theirs.where(enrolled_in(experiment, TEST, end)),
    )
    return sum(connection.scalar(count) or 0 for count in counts)


def enrolled_in(experiment: Experiment, phase: int, end: datetime, crowded: Sequence[str] = ()) -> ColumnElement[bool]:
    enrolled = (exposures.c.experiment_id == experiment.id) & (exposures.c.phase == phase) & (exposures.c.at < end)
    return enrolled & _not_from(exposures.c.address_hash, crowded) if crowded else enrolled


def _not_from(address: ColumnElement[str], addresses: Sequence[str]) -> ColumnElement[bool]:
    return or_(address.is_(None), address.not_in(addresses))


def _sent(experiment: Experiment, start: datetime, end: datetime) -> Subquery:
    return outcomes({Metric.named(name).event_type for name in experiment.metrics}, start, end)


def groups_of(by: Version | None) -> _Groups:
    """A visitor's segment and value bin."""
    columns: dict[str, ColumnElement[str]] = {name: exposures.c[name] for name in ("segment", "value_bin")}
    if by:
        columns["value_bin" if by.kind == "clv" else "segment"] = exposures.c.groups[by.name].as_string()
    return columns["segment"].label("segment"), columns["value_bin"].label("value_bin")


def _visitors(
    connection: Connection, enrolled: ColumnElement[bool], start: datetime, groups: _Groups
) -> Iterator[Cell]:
    x = exposures.c.covariate
    since = days_since(connection, start, exposures.c.at).label("day")
    keys = exposures.c.arm, *groups, since
    query = select(*keys, func.count(), func.count(x), func.sum(x), func.sum(x * x)).where(enrolled).group_by(*keys)
    for arm, segment, value_bin, day, n, known, xs, xxs in connection.execute(query):
        yield Cell(None, arm, max(day, 0) + 1, Moments(n, known=known, x=xs or 0, xx=xxs or 0), segment, value_bin)


def _running_totals(
    connection: Connection, sent: Subquery, counted: ColumnElement[bool], start: datetime, groups: _Groups
) -> Subquery:
    """Each event that counts, with what it adds, and its visitor's count and value of that type up to and with it."""
    visitor = exposures.c.visitor_id.collate("BINARY" if connection.dialect.name == "sqlite" else "C")
    window: dict[str, Any] = {"partition_by": (visitor, sent.c.type), "order_by": sent.c.at}
    return (
        select(
            *exposures.c["arm", "covariate"],
            *groups,
            days_since(connection, start, sent.c.at).label("day"),
            sent.c.type,
            *(amount(sent, measure).label(f"{measure}_added") for measure in _SUMMED),
            *(
                func.sum(amount(sent, measure)).over(**window, rows=(None, 0)).label(f"{measure}_after")
                for measure in _SUMMED
            ),
        )
        .join_from(sent, exposures, sent.c.visitor_id == exposures.c.visitor_id)
        .where(counted)
        .subquery()
    )


def _outcomes(
    connection: Connection, rows: Subquery, metrics: Mapping[str, Metric], caps: Mapping[str, float]
) -> Iterator[Cell]:
    keys = rows.c["arm", "day", "segment", "value_bin"]
    sums = [
        func.sum(change).filter(rows.c.type == metric.event_type)
        for name, metric in metrics.items()
        for change in _changes(rows, metric.measure, caps.get(name))
    ]
    for arm, day, segment, value_bin, *totals in connection.execute(select(*keys, *sums).group_by(*keys)):
        for place, name in enumerate(metrics):
            nonzero, y, yy, xy, y_known = (float(total or 0) for total in totals[5 * place : 5 * place + 5])
            yield Cell(name, arm, day + 1, Moments(0, nonzero, y, yy, xy=xy, y_known=y_known), segment, value_bin)


def _changes(rows: Subquery, measure: str, cap: float | None) -> list[ColumnElement[Any]]:
    """What an event adds to `nonzero`, `y`, `yy`, `xy` and `y_known`. A visitor's total counts for at most `cap`."""
    source = "value" if measure == "value" else "count"
    added: ColumnElement[Any] = rows.c[f"{source}_added"]
    after: ColumnElement[Any] = rows.c[f"{source}_after"]
    x = rows.c.covariate
    if cap is not None:
        after, added = _within(after, cap), _within(after, cap) - _within(after - added, cap)
    nonzero, squares = _is_nonzero(after) - _is_nonzero(after - added), added * (2 * after - added)
    if measure == "any":
        nonzero = added = squares = case((after == 1, added), else_=0.0)
    return [nonzero, added, squares, added * x, case((x.is_not(None), added))]


def _within(total: ColumnElement[Any], cap: float) -> ColumnElement[Any]:
    return case((total > cap, cap), (total < -cap, -cap), else_=total)


def _is_nonzero(total: ColumnElement[Any]) -> ColumnElement[Any]:
    return case((func.abs(total) > NEGLIGIBLE, 1), else_=0)
