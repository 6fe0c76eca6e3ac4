"""Lets what reaches the journal late count as if it had come in time."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Connection, Row, Table, select

from penchant.storage import settling, visitors
from penchant.storage.database import Database
from penchant.storage.decisions import decisions
from penchant.storage.events import EventRow, change_events, events, read_events
from penchant.storage.metadata import pages
from penchant.storage.orders import orders
from penchant.storage.results import stale
from penchant.storage.results.credits import CLOCKS_APART

PEOPLE = ("session_id", "visitor_id", "customer_id")
_WHO_AND_WHEN = select(*decisions.c[("at", *PEOPLE)])


def reopen_for(connection: Connection, changed: Sequence[EventRow], now: datetime) -> None:
    """Notes the past hours in which these displays and clicks count, and those of orders that the clicks led to."""
    past = [row for row in changed if row.type in ("display", "click") and row.at < stale.start_of_hour(now)]
    stale.reopen(connection, [row.at for row in past], now, "traffic")
    if clicked := _decisions(connection, {row.decision_id for row in past if row.type == "click"}):
        stale.reopen(connection, _times_after(connection, orders, clicked), now, "sales")


def follow_decisions(database: Database, rows: Sequence[bytes]) -> None:
    """For decisions that were committed after their reply went out, so that their events may have come first."""
    with database.write() as connection:
        _follow(connection, [orjson.loads(row)["id"] for row in rows], database.clock.now())


def _follow(connection: Connection, ids: Collection[str], now: datetime) -> None:
    settling.exclude_others(connection)
    if not (made := _decisions(connection, ids)):
        return
    conditions = _after(events, made, "session_id", "customer_id")
    since = min(decision.at for decision in made) - CLOCKS_APART
    named = [events.c.decision_id.in_(some) & (events.c.received_at >= since) for some in pages(ids)]
    theirs = {row.key: row for where in (*conditions, *named) for row in read_events(connection, where)}
    found = [replace(row) for row in theirs.values()]
    visitors.identify(connection, found)
    changed = [row for row in found if row != theirs[row.key]]
    change_events(
        connection, [(row, {"visitor_id": row.visitor_id, "visitor_basis": row.visitor_basis}) for row in changed]
    )
    settling.settle(connection, {row.order_id for row in changed})
    # A session counts at its first decision, which may now be in an earlier hour.
    traffic = [*(row.at for row in found), *_times_after(connection, decisions, made, "session_id")]
    stale.reopen(connection, traffic, now, "traffic")
    stale.reopen(connection, [*(row.at for row in found), *_times_after(connection, orders, made)], now, "sales")


def _decisions(connection: Connection, ids: Collection[str | None]) -> list[Row[Any]]:
    return [row for some in pages(ids) for row in connection.execute(_WHO_AND_WHEN.where(decisions.c.id.in_(some)))]


def _after(table: Table, made: Sequence[Row[Any]], *kinds: str) -> Iterator[ColumnElement[bool]]:
    """Conditions that together find the table's rows of these decisions' people, from the first decision on."""
    since = min(decision.at for decision in made) - CLOCKS_APART
    for kind in kinds or PEOPLE:
        for some in pages({getattr(decision, kind) for decision in made}):
            yield table.c[kind].in_(some) & (table.c.at >= since)


def _times_after(connection: Connection, table: Table, made: Sequence[Row[Any]], *kinds: str) -> list[datetime]:
    return [at for where in _after(table, made, *kinds) for at in connection.scalars(select(table.c.at).where(where))]
