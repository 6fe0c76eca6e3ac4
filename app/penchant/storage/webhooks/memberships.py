"""The audiences in which each customer was last seen, against which their next decision is compared."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import JSON, Column, Connection, Row, Table, Text, select

from penchant.storage.decisions import decisions
from penchant.storage.metadata import Moment, metadata, upsert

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


def of_customers(connection: Connection, customer_ids: Collection[str]) -> dict[str, Membership]:
    rows = connection.execute(select(audience_memberships).where(audience_memberships.c.customer_id.in_(customer_ids)))
    return {customer_id: Membership(audiences, at) for customer_id, audiences, at in rows}


def put(connection: Connection, latest: Mapping[str, Membership]) -> None:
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
