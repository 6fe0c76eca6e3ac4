"""The results of each hour that is over, kept so that a question reads little of the journal."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

import orjson
from sqlalchemy import BigInteger, Column, Connection, Double, Table, Text, bindparam, delete, func, select, update

from penchant.domain.decision_ids import first_id_at
from penchant.domain.settings import Settings
from penchant.storage import retention_clock, revisions
from penchant.storage.database import Database
from penchant.storage.decisions import decisions
from penchant.storage.displays import displays
from penchant.storage.events import events
from penchant.storage.metadata import metadata, pages, upsert
from penchant.storage.orders import Order, orders
from penchant.storage.results.credits import Credit
from penchant.storage.results.groups import Group
from penchant.storage.results.sales import add_sales
from penchant.storage.results.stale import Part, stale_hours, start_of_hour
from penchant.storage.results.sums import FIGURES, Period, Sums, no_sums
from penchant.storage.results.traffic import add_traffic
from penchant.storage.settling import ORDERS_AT_ONCE, exclude_others

HOUR = timedelta(hours=1)
SETTLED_AFTER = timedelta(minutes=10)
"""The time by which the journal's rows have been committed, unless they are late and say so."""
HOURS_AT_ONCE = 3
_SPELLING = "%Y-%m-%d %H"
_KEY = ("hour", "placement", "name", "grouping")
_ALL_FIGURES = (*FIGURES["traffic"], *FIGURES["sales"])

hourly_results = Table(
    "hourly_results",
    metadata,
    *(Column(name, Text, primary_key=True) for name in _KEY),
    *(Column(name, Double if name == "revenue" else BigInteger, nullable=False) for name in _ALL_FIGURES),
)


def by_day(
    connection: Connection, groupings: Collection[str], period: Period, journal_since: datetime
) -> Iterator[tuple[str, Group, Mapping[str, float]]]:
    """Day, group and figures; some more than once. What is stale or not yet added up comes from the journal."""
    until, kept, sums = _added_up_until(connection), hourly_results.c, no_sums()
    stale = _stale(connection, Period(period.start, until), journal_since)
    for part, figures in FIGURES.items():
        hours = stale[part]
        valid = kept.hour >= _spelled(period.start), kept.hour.not_in(list(map(_spelled, hours)))
        dated = select(func.substr(kept.hour, 1, 10).label("day"), hourly_results)
        rows = dated.where(kept.grouping.in_(groupings), *valid).subquery().c
        keys = rows["day", "grouping", "placement", "name"]
        for row in connection.execute(select(*keys, *(func.sum(rows[name]) for name in figures)).group_by(*keys)):
            yield row.day, row[1:4], dict(zip(figures, map(float, row[4:]), strict=True))
        for run in _runs(hours):
            _add(connection, part, run, sums)
    start = max(period.start, until)
    while (start := _next_busy_hour(connection, start, period.end)) < period.end:
        for part in FIGURES:
            _add(connection, part, Period(start, start + HOURS_AT_ONCE * HOUR), sums)
        start += HOURS_AT_ONCE * HOUR
    yield from ((_spelled_hour(hour)[:10], group, own) for (hour, group), own in sums.items() if group[0] in groupings)


def add_up(database: Database, settings: Settings, now: datetime) -> None:
    """Catches up with the clock and with what came late, and drops the hours that are older than the events kept.

    It is safe to run twice at once.
    """
    end, oldest = start_of_hour(now - SETTLED_AFTER), start_of_hour(now - timedelta(days=settings.event_days))
    _reopen_the_future(database, settings, end)
    with database.read() as connection:
        start = until = max(oldest, _added_up_until(connection))
        notes = connection.scalars(select(stale_hours.c.id).where(stale_hours.c.hour < end)).all()
        stale = _stale(connection, Period(oldest, until), now - timedelta(days=settings.journal_days))
    work = [(run, [part]) for part, hours in stale.items() for run in _runs(hours)]
    if not all(_replace(database, run, parts) for run, parts in work):
        return
    while True:
        with database.read() as connection:
            start = _next_busy_hour(connection, start, end)
        if start >= end:
            break
        period = Period(start, min(end, start + HOURS_AT_ONCE * HOUR))
        if not _replace(database, period, list(FIGURES)):
            return
        start = period.end
    with database.write() as connection:
        for some in pages(notes):
            connection.execute(delete(stale_hours).where(stale_hours.c.id.in_(some)))
        connection.execute(delete(hourly_results).where(hourly_results.c.hour < _spelled(oldest)))


def _reopen_the_future(database: Database, settings: Settings, end: datetime) -> None:
    """Takes back the hours that a clock closed before it was set back. If they are many, it is wrong now instead."""
    with database.write() as connection:
        if end < _added_up_until(connection) <= end + HOUR + retention_clock.longest_step(settings):
            connection.execute(delete(hourly_results).where(hourly_results.c.hour >= _spelled(end)))


def decisions_to_add_up(connection: Connection, now: datetime, most: int) -> int:
    """About how many `add_up` would read, counted no further than `most`."""
    end = start_of_hour(now - SETTLED_AFTER)
    reopened = connection.scalar(select(func.min(stale_hours.c.hour))) or end
    waiting = select(decisions.c.at).where(
        Period(min(reopened, _added_up_until(connection)), end).holds(decisions.c.at)
    )
    return connection.execute(select(func.count()).select_from(waiting.limit(most).subquery())).scalar_one()


def _replace(database: Database, period: Period, parts: Sequence[Part]) -> bool:
    """Adds up these parts of a period's hours afresh. False if another run wrote meanwhile, and may know better."""
    sums, kept = no_sums(), hourly_results.c
    with database.read() as connection:
        if connection.dialect.name == "postgresql":  # A long catching up must leave the journal the other cores.
            connection.exec_driver_sql("SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL jit = off")
        revision = revisions.current(connection).get("results", 0)
        credited = [one for part in parts for one in _add(connection, part, period, sums)]
    figures = [name for part in parts for name in FIGURES[part]]
    within = kept.hour >= _spelled(period.start), kept.hour < _spelled(period.end)
    with database.write() as connection:
        if revisions.bump(connection, "results") != revision + 1:
            return False
        connection.execute(update(hourly_results).where(*within).values(dict.fromkeys(figures, 0)))
        statement = upsert(connection, hourly_results)
        anew = {name: statement.excluded[name] for name in figures}
        if sums:
            connection.execute(statement.on_conflict_do_update(index_elements=_KEY, set_=anew), list(_rows(sums)))
        connection.execute(delete(hourly_results).where(*within, *(kept[name] == 0 for name in _ALL_FIGURES)))
    _keep_credits(database, credited)
    return True


def _add(connection: Connection, part: Part, period: Period, sums: Sums) -> list[tuple[Order, Credit]]:
    if part == "sales":
        return add_sales(connection, period, sums)
    add_traffic(connection, period, sums)
    return []


def _rows(sums: Sums) -> Iterator[dict[str, Any]]:
    for (hour, (grouping, placement, name)), figures in sums.items():
        counts = {name: figures[name] if name == "revenue" else int(figures[name]) for name in _ALL_FIGURES}
        yield {"hour": _spelled_hour(hour), "grouping": grouping, "placement": placement, "name": name, **counts}


def _keep_credits(database: Database, credited: Iterable[tuple[Order, Credit]]) -> None:
    rows = [
        {"its_id": order.id, "its_caller": order.caller, "credit": tuple(credit)}
        for order, credit in credited
        if orjson.dumps(tuple(credit)) != orjson.dumps(order.credit)
    ]
    one_order = update(orders).where(orders.c.id == bindparam("its_id"), orders.c.caller == bindparam("its_caller"))
    for some in pages(rows, ORDERS_AT_ONCE):
        with database.write() as connection:
            exclude_others(connection)
            connection.execute(one_order, some)


def _stale(connection: Connection, period: Period, journal_since: datetime) -> dict[Part, set[datetime]]:
    """The traffic of an hour whose decisions have been pruned stays as it was."""
    found = {part: set[datetime]() for part in FIGURES}
    query = select(stale_hours.c.part, stale_hours.c.hour).where(period.holds(stale_hours.c.hour)).distinct()
    for part, hour in connection.execute(query):
        if part == "sales" or hour >= journal_since:
            found[part].add(hour)
    return found


def _runs(hours: Collection[datetime]) -> list[Period]:
    """These hours as periods of at most `HOURS_AT_ONCE`."""
    runs = list[Period]()
    for hour in sorted(hours):
        if runs and runs[-1].end == hour and hour - runs[-1].start < HOURS_AT_ONCE * HOUR:
            runs[-1] = Period(runs[-1].start, hour + HOUR)
        else:
            runs.append(Period(hour, hour + HOUR))
    return runs


def _spelled(hour: datetime) -> str:
    return hour.strftime(_SPELLING)


@cache
def _spelled_hour(hours_since_1970: int) -> str:
    return _spelled(datetime.fromtimestamp(hours_since_1970 * 3600, UTC))


def _added_up_until(connection: Connection) -> datetime:
    last = connection.scalar(select(func.max(hourly_results.c.hour)))
    return datetime.strptime(last or "1970-01-01 00", _SPELLING).replace(tzinfo=UTC) + HOUR


def _next_busy_hour(connection: Connection, start: datetime, end: datetime) -> datetime:
    queries = [select(func.min(at)).where(at >= start) for at in (decisions.c.at, orders.c.at)]
    for kind in ("display", "click"):
        queries.append(select(func.min(events.c.at)).where(events.c.at >= start, events.c.type == kind))
    recent = displays.c.decision_id >= first_id_at((start - timedelta(days=1)).timestamp())
    # Of the displays, only those of earlier decisions could come before the next decision.
    earlier = displays.c.decision_id < first_id_at(start.timestamp())
    queries.append(select(func.min(displays.c.at)).where(recent, earlier, displays.c.at >= start))
    firsts = connection.execute(select(*(query.scalar_subquery() for query in queries))).one()
    return start_of_hour(min(filter(None, firsts), default=end))
