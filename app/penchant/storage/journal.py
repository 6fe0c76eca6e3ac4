"""The journal: what was answered, and what visitors then did.

A batch travels as one JSON text that the database takes apart. That is one statement, and Python does no work for
each row while it runs, so the writing thread hardly contends with requests for the interpreter.
"""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import Any, NotRequired, TypedDict

import orjson
from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Connection,
    Double,
    Index,
    Integer,
    Row,
    Table,
    Text,
    select,
    text,
)

from penchant.storage.metadata import Moment, metadata
from penchant_models.values import Value


def _index_where_known(table: str, column: str, *rest: str) -> Index:
    known = text(f"{column} IS NOT NULL")
    return Index(f"ix_{table}_{column}", column, *rest, sqlite_where=known, postgresql_where=known)


decisions = Table(
    "decisions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("at", Moment, nullable=False, index=True),
    Column("session_id", Text, nullable=False, index=True),
    Column("visitor_id", Text),
    Column("customer_id", Text),
    Column("sequence", Integer),
    Column("placement", Text),
    Column("experience", Text),
    Column("holdback", Boolean, nullable=False),
    Column("weight", Double),
    Column("experiment", Text),
    Column("arm", Text),
    Column("segment", Text),
    Column("value_bin", Text),
    Column("features", JSON, nullable=False),
    Column("cart", JSON, nullable=False),
    Column("versions", JSON, nullable=False),
    Column("scores", JSON, nullable=False),
    Column("segments", JSON, nullable=False),
    Column("audiences", JSON, nullable=False),
    Column("offers", JSON, nullable=False),
    Column("degraded", JSON, nullable=False),
    Column("displayed", Boolean),
    Column("visitor_is_customer", Boolean),
    _index_where_known("decisions", "visitor_id"),
    _index_where_known("decisions", "customer_id", "at"),
)
events = Table(
    "events",
    metadata,
    Column("caller", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("type", Text, nullable=False),
    Column("at", Moment, nullable=False),
    Column("received_at", Moment, nullable=False, index=True),
    Column("session_id", Text),
    Column("visitor_id", Text),
    Column("customer_id", Text),
    Column("decision_id", Text),
    Column("value", Double),
    Column("items", JSON, nullable=False),
    Column("features", JSON, nullable=False),
    Column("visitor_is_customer", Boolean),
    Index("ix_events_type_received_at", "type", "received_at"),
    _index_where_known("events", "session_id"),
    _index_where_known("events", "visitor_id"),
    _index_where_known("events", "customer_id"),
)


class DecisionRow(TypedDict):
    id: str
    at: datetime
    session_id: str
    visitor_id: str | None
    customer_id: str | None
    sequence: int | None
    """1 for a session's first decision. Null if the session could not be reached, or the device decided."""
    placement: str | None
    experience: str | None
    holdback: bool
    """Whether the visitor was kept on the default experience, whatever their audiences."""
    weight: float
    """0 if the visitor was targeted, and otherwise how many like them they stand for. See `serving.feedback`."""
    experiment: str | None
    arm: str | None
    segment: str | None
    """That of the first propensity model, by name."""
    value_bin: str | None
    features: dict[str, Value]
    """All that the session held, counters too: folded names, and values as they were sent."""
    cart: list[str]
    versions: dict[str, int]
    """Of every live model. `scores` and `segments` are by model too."""
    scores: dict[str, float]
    segments: dict[str, str | None]
    audiences: list[str]
    offers: list[dict[str, str]]
    """`item` and `source`."""
    degraded: Sequence[str]
    displayed: NotRequired[bool]
    """Whether it was shown as it was made, so that no display event need follow."""
    visitor_is_customer: NotRequired[bool]
    """See `Visit.visitor_is_customer`."""


class EventRow(TypedDict):
    caller: str
    """Whose ids `id` is among: empty for the shop's back end, and the session's id for a browser."""
    id: str
    type: str
    at: datetime
    """Never later than `received_at`."""
    received_at: datetime
    session_id: str | None
    visitor_id: str | None
    """If none is given: that of the decision, else of the session, else the last one seen with the customer."""
    customer_id: str | None
    decision_id: str | None
    value: float | None
    """For a purchase, its revenue."""
    items: list[dict[str, Any]]
    """`item`, `quantity` and `price`."""
    features: dict[str, Value]
    visitor_is_customer: NotRequired[bool]


_VISITOR = """coalesce(
    visitor_id,
    (SELECT d.visitor_id FROM decisions d WHERE d.id = sent.decision_id),
    (SELECT d.visitor_id FROM decisions d WHERE d.session_id = sent.session_id AND d.visitor_id IS NOT NULL
     ORDER BY d.sequence NULLS LAST LIMIT 1),
    (SELECT d.visitor_id FROM decisions d WHERE d.customer_id = sent.customer_id AND d.visitor_id IS NOT NULL
     ORDER BY d.at DESC LIMIT 1))"""


def encode(row: DecisionRow | EventRow) -> bytes:
    """Moments must be in UTC."""
    return orjson.dumps(row)


def add_decisions(connection: Connection, rows: Sequence[bytes]) -> None:
    """Safe to repeat, so a batch whose commit is in doubt can be written again."""
    connection.exec_driver_sql(_insert(decisions, connection.dialect.name), (_array(rows),))


def add_events(connection: Connection, rows: Sequence[bytes]) -> set[tuple[str, str]]:
    """The `caller` and `id` of those that are new. Of rows that share both, the first is kept."""
    statement = _insert(events, connection.dialect.name) + " RETURNING caller, id"
    return {(caller, event_id) for caller, event_id in connection.exec_driver_sql(statement, (_array(rows),))}


def offers_between(connection: Connection, placement: str, after: str, before: str, limit: int) -> Sequence[Row[Any]]:
    """A page of a placement's decisions between two ids, which is to say between two moments."""
    columns = decisions.c["id", "at", "session_id", "visitor_id", "customer_id", "offers"]
    query = select(*columns).where(decisions.c.id > after, decisions.c.id < before, decisions.c.placement == placement)
    return connection.execute(query.order_by(decisions.c.id).limit(limit)).all()


def existing_decisions(connection: Connection, ids: Sequence[str], *, hold: bool = False) -> set[str]:
    """With `hold`, an erasure of them waits for this transaction, and then finds what it wrote."""
    query = select(decisions.c.id).where(decisions.c.id.in_(ids))
    return set(connection.scalars(query.with_for_update(read=True) if hold else query))


def _array(rows: Sequence[bytes]) -> str:
    return (b"[%b]" % b",".join(rows)).decode()


@cache
def _insert(table: Table, dialect: str) -> str:
    if dialect == "sqlite":
        fields = ", ".join(f'{_from_sqlite_json(column)} AS "{column.name}"' for column in table.columns)
        source = f"(SELECT {fields} FROM json_each(?) AS element)"
    else:
        source = f"json_populate_recordset(NULL::{table.name}, %s)"
    names = [f'"{column.name}"' for column in table.columns]
    values = [_VISITOR if table is events and name == '"visitor_id"' else name for name in names]
    return (
        f"INSERT INTO {table.name} ({', '.join(names)}) SELECT {', '.join(values)} FROM {source} AS sent "
        "WHERE true ON CONFLICT DO NOTHING"  # without a WHERE, SQLite would read ON as the start of a join
    )


def _from_sqlite_json(column: Column[Any]) -> str:
    value = f"json_extract(element.value, '$.{column.name}')"
    if not isinstance(column.type, Moment):
        return value
    # ISO 8601, as SQLAlchemy writes it for SQLite: a space, always six decimals, and no zone.
    return f"substr(replace(replace({value}, 'T', ' '), '+00:00', '.000000'), 1, 26)"
