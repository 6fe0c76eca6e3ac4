"""The journal's displays: which decisions came into view.

Nearly every decision gets one, and as an event it would repeat all that the decision says. So a decision's first
display is a small row here, which lasts as long as the decision. Any other is an event.
"""

import re
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, Literal

import mmh3
from sqlalchemy import (
    JSON,
    Column,
    Connection,
    Integer,
    Subquery,
    Table,
    Text,
    case,
    cast,
    literal,
    literal_column,
    null,
    select,
    type_coerce,
    union_all,
)

from penchant.domain.decision_ids import first_id_at, was_given_to
from penchant.storage.decisions import decisions
from penchant.storage.events import EventRow, events
from penchant.storage.journal import encode, insert_statement, json_array
from penchant.storage.metadata import Moment, metadata, pages

LATEST = timedelta(days=1)
"""A display is here only if it came this soon after its decision, so that an hour's can be found by their ids."""
_EARLIEST = timedelta(minutes=-1)
_DECISION_ID = re.compile("[0-9a-f]{32}")

displays = Table(
    "displays",
    metadata,
    Column("at", Moment, nullable=False),
    Column("digest", Integer, nullable=False),
    Column("decision_id", Text, primary_key=True),
    sqlite_with_rowid=False,
    info={"partitioned": "displays"},
)
"""`at` is when the display was received. `digest` is a hash of its event's id, by which a repeat is known."""


def add_displays(connection: Connection, sent: Sequence[EventRow]) -> dict[int, Literal["accepted", "duplicate"]]:
    """Stores those of the events that belong here, and says what became of each, by its place among them."""
    plain = {
        place: {"at": event.at, "digest": mmh3.hash(f"{event.caller} {event.id}"), "decision_id": event.decision_id}
        for place, event in enumerate(sent)
        if _says_no_more_than_its_decision(event)
    }
    if not plain:
        return {}
    # Workers that insert in one order cannot deadlock. The sort is stable, so a decision's first display is kept.
    batch = json_array([encode(row) for row in sorted(plain.values(), key=lambda row: str(row["decision_id"]))])
    statement = f"{insert_statement(displays, connection.dialect.name)} RETURNING decision_id, digest"
    new = set(map(tuple, connection.exec_driver_sql(statement, (batch,))))
    known, fates = set(new), dict[int, Literal["accepted", "duplicate"]]()
    for ids in pages({row["decision_id"] for row in plain.values()} - {decision_id for decision_id, _ in new}):
        stored = select(displays.c.decision_id, displays.c.digest).where(displays.c.decision_id.in_(ids))
        known.update(map(tuple, connection.execute(stored)))
    for place, row in plain.items():
        if (key := (row["decision_id"], row["digest"])) in known:
            fates[place] = "accepted" if key in new else "duplicate"
            new.discard(key)
    return fates


def _says_no_more_than_its_decision(event: EventRow) -> bool:
    if event.type != "display" or not _DECISION_ID.fullmatch(decision_id := event.decision_id or ""):
        return False
    oldest, newest = (first_id_at((event.received_at - age).timestamp()) for age in (LATEST, _EARLIEST))
    is_bare = not (event.items or event.features) and event.value is None and event.at == event.received_at
    is_theirs = event.session_id is None or was_given_to(decision_id, event.session_id)
    return is_bare and is_theirs and oldest < decision_id < newest


def events_and_displays() -> Subquery:
    """The events, and the displays in the same columns, each with its decision's id and people."""
    known: dict[str, Any] = {
        **dict.fromkeys(("id", "decision_id"), displays.c.decision_id),
        **dict.fromkeys(("at", "received_at"), displays.c.at),
        **{name: decisions.c[name] for name in ("session_id", "visitor_id", "customer_id", "address_hash")},
        "type": literal("display"),
        "items": type_coerce(literal_column("'[]'"), JSON),
        "features": type_coerce(literal_column("'{}'"), JSON),
        "reporter": case((decisions.c.address_hash.is_(None), "server"), else_="browser"),
    }
    columns = (known.get(column.name, cast(null(), column.type)).label(column.name) for column in events.c)
    shown = select(*columns).join_from(displays, decisions, decisions.c.id == displays.c.decision_id)
    return union_all(select(events), shown).subquery()
