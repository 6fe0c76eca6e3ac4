"""The journal's events: what visitors did."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NotRequired, TypedDict

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Connection,
    Double,
    Index,
    Table,
    Text,
)

from penchant.storage.journal import index_where_known, insert_statement, json_array
from penchant.storage.metadata import Moment, metadata
from penchant_models.values import Value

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
    index_where_known("events", "session_id"),
    index_where_known("events", "visitor_id"),
    index_where_known("events", "customer_id"),
    info={"partitioned": "events"},
)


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


def add_events(connection: Connection, rows: Sequence[bytes]) -> set[tuple[str, str]]:
    """The `caller` and `id` of those that are new. Of rows that share both, the first is kept."""
    statement = insert_statement(events, connection.dialect.name, visitor_id=_VISITOR) + " RETURNING caller, id"
    return {(caller, event_id) for caller, event_id in connection.exec_driver_sql(statement, (json_array(rows),))}
