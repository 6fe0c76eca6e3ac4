"""The results of each hour that is over, added up once, so that a question reads little of the journal."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, get_args

from sqlalchemy import BigInteger, Column, Connection, Double, Table, Text, delete, func, select

from penchant.domain.settings import Settings
from penchant.storage.database import Database
from penchant.storage.decisions import decisions
from penchant.storage.events import events
from penchant.storage.metadata import metadata, upsert
from penchant.storage.results.attribution import FIGURES, Grouping, Period, tally

HOUR = timedelta(hours=1)
SETTLED_AFTER = timedelta(minutes=10)
"""By when the journal's slowest rows have been committed."""
HOURS_AT_ONCE = 6
_SPELLING = "%Y-%m-%d %H"
_KEY = ("hour", "placement", "name", "grouping")

hourly_results = Table(
    "hourly_results",
    metadata,
    *(Column(name, Text, primary_key=True) for name in _KEY),
    *(Column(name, Double if name == "revenue" else BigInteger, nullable=False) for name in FIGURES),
)


def start_of_hour(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(minute=0, second=0, microsecond=0)


def by_day(
    connection: Connection, grouping: Grouping, period: Period
) -> Iterator[tuple[str, str, str, Mapping[str, Any]]]:
    """Day, placement, name and figures; some more than once. What is not yet added up comes from the journal."""
    kept = hourly_results.c
    dated = select(func.substr(kept.hour, 1, 10).label("day"), hourly_results)
    hours = dated.where(kept.grouping == grouping, kept.hour >= period.start.strftime(_SPELLING)).subquery().c
    keys = (hours.day, hours.placement, hours.name)
    for row in connection.execute(select(*keys, *(func.sum(hours[name]) for name in FIGURES)).group_by(*keys)):
        yield row.day, row.placement, row.name, dict(zip(FIGURES, map(float, row[3:]), strict=True))
    rest = Period(max(period.start, _added_up_until(connection)), period.end)
    for (hour, placement, name), figures in tally(connection, grouping, rest).items():
        yield hour[:10], placement, name, figures


def add_up(database: Database, settings: Settings, now: datetime) -> None:
    """Catches up with the clock, and drops the hours that are older than the events kept. Safe to run twice at once."""
    end = start_of_hour(now - SETTLED_AFTER)
    oldest = start_of_hour(now - timedelta(days=settings.event_days))
    with database.read() as connection:
        start = max(oldest, _added_up_until(connection))
    while True:
        with database.read() as connection:
            start = _next_busy_hour(connection, start, end)
            if start >= end:
                break
            if connection.dialect.name == "postgresql":  # A long catching up must leave the journal the other cores.
                connection.exec_driver_sql("SET LOCAL max_parallel_workers_per_gather = 0")
            period = Period(start, min(end, start + HOURS_AT_ONCE * HOUR))
            rows = [
                dict(zip(_KEY, (*key, grouping), strict=True)) | {name: figures[name] for name in FIGURES}
                for grouping in get_args(Grouping)
                for key, figures in tally(connection, grouping, period).items()
            ]
        if rows:
            with database.write() as connection:
                connection.execute(upsert(connection, hourly_results).on_conflict_do_nothing(), rows)
        start = period.end
    with database.write() as connection:
        connection.execute(delete(hourly_results).where(hourly_results.c.hour < oldest.strftime(_SPELLING)))


def _added_up_until(connection: Connection) -> datetime:
    last = connection.scalar(select(func.max(hourly_results.c.hour)))
    return datetime.strptime(last or "1970-01-01 00", _SPELLING).replace(tzinfo=UTC) + HOUR


def _next_busy_hour(connection: Connection, start: datetime, end: datetime) -> datetime:
    firsts = [
        connection.scalar(select(func.min(at)).where(at >= start)) for at in (decisions.c.at, events.c.received_at)
    ]
    return start_of_hour(min(filter(None, firsts), default=end))
