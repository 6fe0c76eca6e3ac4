"""Finds the journal's latest rows for an id, or of all, to show them as visits."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, select

from penchant.storage.decisions import decisions
from penchant.storage.displays import displays
from penchant.storage.events import EventRow, events
from penchant.storage.metadata import pages


def latest_sessions(connection: Connection, ids: Mapping[str, str], most: int) -> Iterator[Row[Any]]:
    """The session and time of the latest `most` decisions for each of `ids`, which are by column."""
    query = select(*decisions.c["session_id", "at"]).order_by(decisions.c.at.desc()).limit(most)
    for having in [(decisions.c[kind] == one,) for kind, one in ids.items() if kind in decisions.c] if ids else [()]:
        yield from connection.execute(query.where(*having)).all()


def latest_events(connection: Connection, most: int, *having: ColumnElement[bool]) -> list[EventRow]:
    query = select(events).where(*having).order_by(events.c.received_at.desc()).limit(most)
    return [EventRow(**row) for row in connection.execute(query).mappings()]


def events_with(connection: Connection, ids: Mapping[str, str], most: int) -> list[EventRow]:
    """The latest `most` events for each of `ids`, which are by column."""
    if not ids:
        return latest_events(connection, most)
    return [event for kind, one in ids.items() for event in latest_events(connection, most, events.c[kind] == one)]


def sessionless_events(connection: Connection, kind: str, ids: Collection[str | None], most: int) -> list[EventRow]:
    """The latest events that name no session, and one of these ids in the column `kind`."""
    loose = events.c.session_id.is_(None)
    return [one for some in pages(ids) for one in latest_events(connection, most, loose, events.c[kind].in_(some))]


def decisions_of(connection: Connection, session_id: str, most: int) -> list[Row[Any]]:
    query = select(decisions).where(decisions.c.session_id == session_id)
    return list(connection.execute(query.order_by(decisions.c.at.desc()).limit(most)))


def decision_with_id(connection: Connection, decision_id: str) -> Row[Any] | None:
    return connection.execute(select(decisions).where(decisions.c.id == decision_id)).first()


def sessions_of(connection: Connection, decision_ids: Collection[str | None]) -> dict[str | None, str]:
    query = select(*decisions.c["id", "session_id"])
    found = (connection.execute(query.where(decisions.c.id.in_(some))) for some in pages(decision_ids))
    return {decision_id: session_id for rows in found for decision_id, session_id in rows}


def displayed(connection: Connection, decision_ids: Collection[str]) -> set[str]:
    query = select(displays.c.decision_id)
    found = (connection.scalars(query.where(displays.c.decision_id.in_(some))) for some in pages(decision_ids))
    return {decision_id for ids in found for decision_id in ids}
