"""Deletes what has expired while the journal is being written: whole partitions where it can, and else row by row."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Table,
    bindparam,
    delete,
    exists,
    false,
    insert,
    null,
    select,
    tuple_,
    update,
)

from penchant.domain.decision_ids import first_id_at
from penchant.domain.settings import Settings
from penchant.storage import decision_shapes, exposures, partitions
from penchant.storage.audit import audit_log
from penchant.storage.database import Database
from penchant.storage.decisions import decisions
from penchant.storage.displays import displays
from penchant.storage.events import events
from penchant.storage.metadata import latest_of, parent_of
from penchant.storage.orders import orders
from penchant.storage.past_orders import past_orders
from penchant.storage.traits import customer_traits

ROWS_AT_ONCE = 1000
PARTITIONS = 13
"""A retention is split into so many. A look-up asks each of them, and a row outlasts its time by up to one."""
SHORTEST_PARTITION = timedelta(seconds=10)


class Expiry(NamedTuple):
    """How the rows of one of the journal's tables grow old."""

    table: Table
    dated_by: str
    ordered_by: str
    """An indexed column that rises with `dated_by`."""
    place_of: Callable[[datetime], object] = lambda moment: moment
    """A moment, as a value of `ordered_by`."""
    stays: Callable[[Table], ColumnElement[bool]] = lambda _: false()
    """True of a row that is kept past its time."""

    def before(self, part: Table, moment: datetime) -> ColumnElement[bool]:
        return part.c[self.ordered_by] < self.place_of(moment)

    def span(self, connection: Connection, part: Table) -> list[datetime]:
        """The dates of the oldest and the newest row, if there are rows."""
        order, dates = part.c[self.ordered_by], select(part.c[self.dated_by]).limit(1)
        return [date for by in (order, order.desc()) for date in connection.scalars(dates.order_by(by))]


def _outlasts_other_events(part: Table) -> ColumnElement[bool]:
    return part.c.order_id.is_not(None) | exposures.needs(part.c.visitor_id, part.c.received_at)


_DECISIONS = Expiry(decisions, "at", "at")
_DISPLAYS = Expiry(displays, "at", "decision_id", lambda moment: first_id_at(max(0, moment.timestamp())))
_EVENTS = Expiry(events, "received_at", "received_at", stays=_outlasts_other_events)


def prune_decisions(database: Database, settings: Settings, now: datetime) -> None:
    """Deletes expired decisions and their displays."""
    for expiry in _DECISIONS, _DISPLAYS:
        _expire(database, expiry, now, timedelta(settings.journal_days))
    if database.engine.dialect.name == "postgresql":
        with database.read() as connection:
            unused = decision_shapes.expired(connection, now.astimezone(UTC) - timedelta(settings.journal_days))
        delete_gently(database, decision_shapes.shapes, unused)


def prune_events(database: Database, settings: Settings, now: datetime) -> None:
    """Deletes expired events, the exposures that no readout or uplift model needs any more, and old facts."""
    _expire(database, _EVENTS, now, timedelta(settings.event_days))
    journal_since = now - timedelta(settings.journal_days)
    delete_gently(database, exposures.exposures, exposures.spent(journal_since))
    delete_gently(database, exposures.exposures, exposures.stale_facts(journal_since), emptying="facts")


def prune_orders(database: Database, settings: Settings, now: datetime) -> None:
    """Each goes with all its reports, once the last of them is old. The reports go first, so none is left behind.

    An imported order grows old from its import.
    """
    cutoff, later = now - timedelta(settings.order_days), events.alias()

    def stays(order_id: ColumnElement[str]) -> ColumnElement[bool]:
        is_counted = exposures.needs(later.c.visitor_id, later.c.received_at)
        return exists().where(later.c.order_id == order_id, (later.c.received_at >= cutoff) | is_counted)

    reports = events.c.order_id.is_not(None) & (events.c.received_at < cutoff)
    delete_gently(database, events, reports & ~stays(events.c.order_id))
    delete_gently(database, orders, (orders.c.at < cutoff) & ~exists().where(events.c.order_id == orders.c.id))
    delete_gently(database, past_orders, past_orders.c.imported_at < cutoff)


def prune_traits(database: Database, settings: Settings, now: datetime) -> None:
    """Deletes the traits of customers who have left the journal, unreported for as long as events are kept."""
    seen = [exists().where(table.c.customer_id == customer_traits.c.customer_id) for table in (decisions, events)]
    old = customer_traits.c.reported_at < now - timedelta(days=settings.event_days)
    delete_gently(database, customer_traits, old & ~seen[0] & ~seen[1])


def prune_audit_log(database: Database, settings: Settings, now: datetime) -> None:
    delete_gently(database, audit_log, audit_log.c.at < now - timedelta(days=settings.audit_days))


def _expire(database: Database, expiry: Expiry, now: datetime, kept_for: timedelta) -> None:
    table, cutoff, width = expiry.table, now - kept_for, max(kept_for / PARTITIONS, SHORTEST_PARTITION)
    if database.engine.dialect.name == "sqlite":
        delete_gently(database, table, expiry.before(table, cutoff) & ~expiry.stays(table))
        return
    parent = partitions.named(table, parent_of(table))
    delete_gently(database, parent, expiry.before(parent, cutoff) & ~expiry.stays(parent), only=True)
    partitions.shrink_if_empty(database, parent)
    _close_if_full(database, expiry, cutoff, width)
    with database.read() as connection:
        parts = [partitions.named(table, name) for name in partitions.every(connection, table)]
        spans = [expiry.span(connection, part) for part in parts]
    for part, span in zip(parts, spans, strict=True):
        if part is not parts[-1] and (not span or span[-1] < cutoff):
            _drop(database, expiry, part, parent)
        elif span:
            # A partition that a restore or a shorter retention has left too wide cannot be waited for.
            overdue = expiry.before(part, min(cutoff, span[-1] - 2 * width))
            delete_gently(database, part, overdue & ~expiry.stays(part))
    with database.write() as connection:
        partitions.analyse(connection, table)


def _close_if_full(database: Database, expiry: Expiry, cutoff: datetime, width: timedelta) -> None:
    with partitions.changing(database) as connection:
        span = expiry.span(connection, partitions.named(expiry.table, latest_of(expiry.table)))
        if span and (span[-1] - span[0] >= width or span[0] < cutoff):
            partitions.close_latest(connection, expiry.table)


def _drop(database: Database, expiry: Expiry, part: Table, parent: Table) -> None:
    """The rows that must stay move to the parent first, a page at a time."""
    key = list(part.primary_key)
    with database.read() as connection:
        staying = connection.execute(select(*key).where(expiry.stays(part)), execution_options={"yield_per": 500})
        for page in staying.partitions():
            moved = delete(part).where(tuple_(*key).in_(page)).returning(*part.c).cte()
            with database.write() as writing:
                writing.execute(insert(parent).from_select(part.c.keys(), select(moved)).add_cte(moved))
    with partitions.changing(database) as connection:
        part.drop(connection, checkfirst=True)


def delete_gently(
    database: Database, table: Table, condition: ColumnElement[bool], *, only: bool = False, emptying: str | None = None
) -> None:
    """Deletes the rows of which `condition` is true. With `only`, the table's partitions are not searched.

    With `emptying`, the rows stay and only that column's values go.
    SQLite has one writer, and decisions wait for it. So the search takes no lock, and each deletion is brief.
    """
    key = list(table.primary_key)
    search = select(*(column.label(f"its_{column.name}") for column in key)).where(condition).limit(ROWS_AT_ONCE * 20)
    removal = update(table).values({emptying: null()}) if emptying else delete(table)
    one_row = removal.where(*(column == bindparam(f"its_{column.name}") for column in key))
    if only:
        search, one_row = search.with_hint(table, "ONLY", "postgresql"), one_row.with_hint("ONLY", table, "postgresql")
    while True:
        with database.read() as connection:
            doomed = connection.execute(search).all()
        if not doomed:
            return
        for start in range(0, len(doomed), ROWS_AT_ONCE):
            rows, began = doomed[start : start + ROWS_AT_ONCE], time.monotonic()
            with database.write() as connection:
                connection.execute(one_row, [row._asdict() for row in rows])
            time.sleep(time.monotonic() - began)
