"""The journal's decisions: what was answered.

On Postgres `decisions` is a view of a more compact table, which `decision_shapes` explains.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NotRequired, TypedDict

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Connection,
    Double,
    Integer,
    Row,
    Table,
    Text,
    func,
    select,
)

from penchant.storage.journal import index_where_known, insert_statement, json_array
from penchant.storage.metadata import Moment, metadata
from penchant_models.values import Value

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
    Column("address_hash", Text),
    index_where_known("decisions", "visitor_id"),
    index_where_known("decisions", "customer_id", "at"),
    info={"partitioned": "decision_rows"},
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
    """The segment that the main propensity model gave."""
    value_bin: str | None
    features: dict[str, Value]
    """All that the session held, counters too: folded names, and values as they were sent."""
    cart: list[str]
    versions: dict[str, int]
    """The version of every live model. `scores` and `segments` are by model too."""
    scores: dict[str, float]
    segments: dict[str, str | None]
    audiences: list[str]
    offers: list[dict[str, str | float]]
    """`item` and `source`; and `shown_chance`, if exploring gave the item a chance of not being shown."""
    degraded: Sequence[str]
    displayed: NotRequired[bool]
    """Whether it was shown as it was made, so that no display event need follow."""
    visitor_is_customer: NotRequired[bool]
    """See `Visit.visitor_is_customer`."""
    address_hash: NotRequired[str | None]
    """See `Sender.address_hash`."""


def add_decisions(connection: Connection, rows: Sequence[bytes]) -> None:
    """Safe to repeat, so a batch whose commit is in doubt can be written again."""
    is_packed = connection.dialect.name == "postgresql"
    statement = "SELECT add_decisions(%s)" if is_packed else insert_statement(decisions, connection.dialect.name)
    connection.exec_driver_sql(statement, (json_array(rows),))


def offers_between(connection: Connection, placement: str, after: str, before: str, limit: int) -> Sequence[Row[Any]]:
    """A page of a placement's decisions between two ids, which is to say between two moments."""
    columns = decisions.c["id", "at", "session_id", "visitor_id", "customer_id", "offers"]
    query = select(*columns).where(decisions.c.id > after, decisions.c.id < before, decisions.c.placement == placement)
    return connection.execute(query.order_by(decisions.c.id).limit(limit)).all()


def existing_decisions(connection: Connection, ids: Sequence[str], *, hold: bool = False) -> set[str]:
    """With `hold`, an erasure of them waits for this transaction, and then finds what it wrote."""
    query = select(decisions.c.id).where(decisions.c.id.in_(ids))
    return set(connection.scalars(query.with_for_update(read=True) if hold else query))


def latest_in_session(connection: Connection, session_id: str) -> dict[str | None, str]:
    """The id of the session's latest decision for each placement."""
    query = select(decisions.c.placement, func.max(decisions.c.id)).where(decisions.c.session_id == session_id)
    return {row[0]: row[1] for row in connection.execute(query.group_by(decisions.c.placement))}
