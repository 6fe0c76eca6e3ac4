"""Deletes old rows while the journal is being written."""

import time
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Table, bindparam, delete, exists, select

from penchant.domain.settings import Settings
from penchant.storage import exposures
from penchant.storage.audit import audit_log
from penchant.storage.database import Database
from penchant.storage.decisions import decisions
from penchant.storage.events import events
from penchant.storage.profiles import customer_traits

ROWS_AT_ONCE = 1000


def prune_decisions(database: Database, settings: Settings, now: datetime) -> None:
    _delete_gently(database, decisions, decisions.c.at < now - timedelta(days=settings.journal_days))


def prune_events(database: Database, settings: Settings, now: datetime) -> None:
    """Also the exposures that no readout needs any more."""
    old = events.c.received_at < now - timedelta(days=settings.event_days)
    _delete_gently(database, events, old & ~exposures.needs(events.c.visitor_id, events.c.received_at))
    _delete_gently(database, exposures.exposures, exposures.spent())


def prune_traits(database: Database, settings: Settings, now: datetime) -> None:
    """Those of customers whom no tool has reported for as long as events are kept, and who have left the journal."""
    seen = [exists().where(table.c.customer_id == customer_traits.c.customer_id) for table in (decisions, events)]
    old = customer_traits.c.reported_at < now - timedelta(days=settings.event_days)
    _delete_gently(database, customer_traits, old & ~seen[0] & ~seen[1])


def prune_audit_log(database: Database, settings: Settings, now: datetime) -> None:
    _delete_gently(database, audit_log, audit_log.c.at < now - timedelta(days=settings.audit_days))


def _delete_gently(database: Database, table: Table, condition: ColumnElement[bool]) -> None:
    """SQLite has one writer, and decisions wait for it. So the search takes no lock, and each deletion is brief."""
    key = list(table.primary_key)
    one_row = delete(table).where(*(column == bindparam(column.name) for column in key))
    while True:
        with database.read() as connection:
            doomed = connection.execute(select(*key).where(condition).limit(ROWS_AT_ONCE * 20)).all()
        if not doomed:
            return
        for start in range(0, len(doomed), ROWS_AT_ONCE):
            rows, began = doomed[start : start + ROWS_AT_ONCE], time.monotonic()
            with database.write() as connection:
                connection.execute(one_row, [row._asdict() for row in rows])
            time.sleep(time.monotonic() - began)
