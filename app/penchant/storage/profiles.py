"""What the record knows of customers: the values that models stored, their purchases, and their traits."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import Column, Connection, Table, TableClause, Text, column, func, select, table, update

from penchant.domain.kinds import ProfileColumn
from penchant.storage.events import events
from penchant.storage.metadata import Moment, metadata, upsert

customer_traits = Table(
    "customer_traits",
    metadata,
    Column("customer_id", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
    Column("at", Moment, nullable=False),
    Column("reported_at", Moment, nullable=False),
)
"""What other systems say of a customer. `name` is `traits.NAME` or `audiences.NAME`, and `value` is JSON.

`at` is the sender's time for the value, and `reported_at` the day on which anything was last said of the customer.
"""


class Trait(NamedTuple):
    customer_id: str
    name: str
    value: str
    at: datetime


def model_values(
    connection: Connection, source: ProfileColumn, version_id: int, customer_ids: Sequence[str]
) -> dict[str, str]:
    rows = _table(source)
    query = select(rows.c.customer_id, rows.c[source.column]).where(
        rows.c.version_id == version_id, rows.c.customer_id.in_(customer_ids)
    )
    return dict(connection.execute(query).all())


def customers_after(
    connection: Connection, source: ProfileColumn, version_id: int, after: str, limit: int
) -> list[str]:
    """A page of the customers whom a version knows."""
    rows = _table(source)
    query = select(rows.c.customer_id).where(rows.c.version_id == version_id, rows.c.customer_id > after)
    return list(connection.scalars(query.order_by(rows.c.customer_id).limit(limit)))


def purchases(
    connection: Connection, customer_ids: Sequence[str], limit: int
) -> Iterable[tuple[str, datetime, list[dict[str, Any]]]]:
    """The customer, time and items of each customer's latest `limit` purchase events."""
    age = func.row_number().over(partition_by=events.c.customer_id, order_by=events.c.at.desc()).label("age")
    # Hidden in an expression, the type cannot tempt a planner that has no statistics away from the customer's index.
    theirs = events.c.customer_id.in_(customer_ids) & (events.c.type + "" == "purchase")
    ranked = select(*events.c["customer_id", "at", "items"], age).where(theirs).subquery()
    return connection.execute(select(*ranked.c["customer_id", "at", "items"]).where(ranked.c.age <= limit)).all()


def traits(connection: Connection, customer_ids: Sequence[str]) -> Iterator[Trait]:
    query = select(*customer_traits.c[Trait._fields]).where(customer_traits.c.customer_id.in_(customer_ids))
    return map(Trait._make, connection.execute(query).all())


def put_traits(connection: Connection, given: Iterable[Trait], now: datetime) -> None:
    """Keeps the later of two values, so late and repeated deliveries do no harm."""
    statement = upsert(connection, customer_traits)
    statement = statement.on_conflict_do_update(
        index_elements=["customer_id", "name"],
        set_={"value": statement.excluded.value, "at": statement.excluded.at},
        where=customer_traits.c.at < statement.excluded.at,
    )
    if rows := [trait._asdict() | {"reported_at": now} for trait in sorted(given)]:
        connection.execute(statement, rows)


def renew_traits(connection: Connection, customer_ids: Sequence[str], now: datetime) -> None:
    """Tools send only what has changed, so any report vouches for all of a customer's traits."""
    stale = customer_traits.c.customer_id.in_(customer_ids), customer_traits.c.reported_at < now - timedelta(days=1)
    connection.execute(update(customer_traits).where(*stale).values(reported_at=now))


def _table(source: ProfileColumn) -> TableClause:
    return table(source.table, column("version_id"), column("customer_id"), column(source.column))
