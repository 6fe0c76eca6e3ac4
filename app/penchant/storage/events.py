"""The journal's events: what visitors did, as it was reported."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, TypeAlias

from sqlalchemy import ColumnElement, Connection, Index, Table, bindparam, select, update

from penchant.storage.journal import index_where_known
from penchant.storage.metadata import columns_of, metadata
from penchant_models.values import Value

Reporter: TypeAlias = Literal["server", "segment", "browser"]
Basis: TypeAlias = Literal["named", "decision", "customer", "claim"]
Lines: TypeAlias = list[dict[str, Any]]
"""Each has `item`, `quantity` and `price`."""

KEY = ("caller", "id", "type", "digest")


@dataclass(slots=True, kw_only=True)
class EventRow:
    """An event as it is stored. These fields are the table's columns."""

    caller: str = ""
    """Whose ids `id` is among: empty for the shop's back end, and the session's id for a browser."""
    id: str
    type: str
    at: datetime
    """Never later than `received_at`, and equal to it unless the sender gave a time."""
    received_at: datetime
    session_id: str | None = None
    visitor_id: str | None = None
    """If none is given: that of the decision, else of the session, else the last one seen with the customer."""
    customer_id: str | None = None
    decision_id: str | None = None
    value: float | None = None
    items: Lines = field(default_factory=list)
    features: dict[str, Value] = field(default_factory=dict)
    visitor_is_customer: bool | None = None
    digest: str = ""
    """Tells apart the reports of an order that share an id. It is empty for other events, whose first report stands."""
    order_id: str | None = None
    """The order that a purchase or a refund reports on."""
    currency: str | None = None
    reporter: Reporter = "server"
    address_hash: str | None = None
    """A keyed hash of a browser's address."""
    visitor_basis: Basis | None = None
    """How the visitor is known. A `claim` is a browser's word that no decision bears out, and counts for nobody."""
    voided_at: datetime | None = None

    @property
    def key(self) -> tuple[str, str, str, str]:
        return self.caller, self.id, self.type, self.digest

    @property
    def known_visitor(self) -> str | None:
        return None if self.visitor_basis == "claim" else self.visitor_id


events = Table(
    "events",
    metadata,
    *columns_of(EventRow, key=KEY),
    Index("ix_events_received_at", "received_at"),
    Index("ix_events_type_at", "type", "at"),
    *(index_where_known("events", f"{name}_id") for name in ("session", "visitor", "customer", "order", "decision")),
    info={"partitioned": "events"},
)
STANDING = events.c.voided_at.is_(None)


def read_events(connection: Connection, *conditions: ColumnElement[bool]) -> list[EventRow]:
    return [EventRow(**row) for row in connection.execute(select(events).where(*conditions)).mappings()]


def event_types(connection: Connection, start: str, most: int) -> list[str]:
    """The types that the journal holds, in order from `start` on. Each costs one step in the index."""
    types: list[str] = []
    while len(types) < most:
        further = events.c.type > types[-1] if types else events.c.type >= start
        if (found := connection.scalar(select(events.c.type).where(further).order_by(events.c.type).limit(1))) is None:
            break
        types.append(found)
    return types


def change_events(connection: Connection, changes: Sequence[tuple[EventRow, dict[str, object]]]) -> None:
    """Gives each event new values, all for the same columns."""
    keys = [f"its_{name}" for name in KEY]
    one_row = update(events).where(*(events.c[name] == bindparam(key) for name, key in zip(KEY, keys, strict=True)))
    if changes:
        connection.execute(one_row, [values | dict(zip(keys, row.key, strict=True)) for row, values in changes])
