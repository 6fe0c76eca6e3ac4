"""The webhooks themselves, and what has been announced already."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import JSON, Column, Connection, Row, Table, Text, select

from penchant.domain.webhooks import StoredWebhook
from penchant.storage.documents import Documents
from penchant.storage.journal import decisions
from penchant.storage.metadata import Moment, metadata, upsert

webhooks = Documents("webhooks", "webhook", StoredWebhook)
webhook_marks = Table(
    "webhook_marks", metadata, Column("name", Text, primary_key=True), Column("value", Text, nullable=False)
)
"""How far the journal has been followed, and which verdicts have been announced."""
audience_memberships = Table(
    "audience_memberships",
    metadata,
    Column("customer_id", Text, primary_key=True),
    Column("audiences", JSON, nullable=False),
    Column("at", Moment, nullable=False),
)
"""Each customer's audiences at their latest decision, kept while a webhook listens for changes to them."""


class Membership(NamedTuple):
    audiences: list[str]
    at: datetime


def enabled(connection: Connection) -> list[StoredWebhook]:
    return [webhook for webhook in webhooks.all(connection).values() if not webhook.disabled]


def mark(connection: Connection, name: str) -> str | None:
    value: str | None = connection.scalar(select(webhook_marks.c.value).where(webhook_marks.c.name == name))
    return value


def move_mark(connection: Connection, name: str, old: str | None, new: str) -> bool:
    """False if the mark is no longer `old`: another worker has done this work."""
    statement = upsert(connection, webhook_marks).values(name=name, value=new)
    statement = statement.on_conflict_do_update(
        index_elements=["name"], set_={"value": new}, where=webhook_marks.c.value == old
    )
    return connection.execute(statement.returning(webhook_marks.c.name)).first() is not None


def memberships(connection: Connection, customer_ids: Collection[str]) -> dict[str, Membership]:
    rows = connection.execute(select(audience_memberships).where(audience_memberships.c.customer_id.in_(customer_ids)))
    return {customer_id: Membership(audiences, at) for customer_id, audiences, at in rows}


def put_memberships(connection: Connection, latest: Mapping[str, Membership]) -> None:
    statement = upsert(connection, audience_memberships)
    fresh = {"audiences": statement.excluded.audiences, "at": statement.excluded.at}
    if rows := [{"customer_id": customer_id, **held._asdict()} for customer_id, held in sorted(latest.items())]:
        connection.execute(statement.on_conflict_do_update(index_elements=["customer_id"], set_=fresh), rows)


def customer_decisions(connection: Connection, after: str, before: str, limit: int) -> Sequence[Row[Any]]:
    """A page of the decisions between two ids that were made for a known customer, from their session."""
    # Hidden in an expression, the test cannot tempt a planner away from the range of ids.
    known = (decisions.c.customer_id + "").is_not(None) & decisions.c.sequence.is_not(None)
    query = select(*decisions.c["id", "at", "customer_id", "audiences", "degraded"])
    query = query.where(decisions.c.id > after, decisions.c.id < before, known)
    return connection.execute(query.order_by(decisions.c.id).limit(limit)).all()
