"""Customers' values, as an ordinary table that an analyst can query."""

from typing import Any

from sqlalchemy import Column, Connection, Date, Double, Integer, Select, Table, Text, select

from penchant.storage.metadata import metadata
from penchant.storage.models import version_column

customer_values = Table(
    "customer_values",
    metadata,
    version_column(),
    Column("customer_id", Text, primary_key=True),
    Column("first_purchase", Date),
    Column("frequency", Integer, nullable=False),
    Column("recency_days", Integer, nullable=False),
    Column("age_days", Integer, nullable=False),
    Column("total_spend", Double, nullable=False),
    Column("repeat_spend", Double, nullable=False),
    Column("p_alive", Double, nullable=False),
    Column("expected_purchases", Double, nullable=False),
    Column("expected_spend", Double, nullable=False),
    Column("clv", Double, nullable=False),
    Column("value_bin", Text, nullable=False),
    sqlite_with_rowid=False,
)


def values_of(version_id: int, *columns: str) -> Select[Any]:
    """A version's rows in the order of their ids: the columns named, or all of them."""
    names = columns or [name for name in customer_values.c.keys() if name != "version_id"]  # noqa: SIM118
    query: Select[Any] = select(*(customer_values.c[name] for name in names))
    return query.where(customer_values.c.version_id == version_id).order_by(customer_values.c.customer_id)


def find_customer(connection: Connection, version_id: int, customer_id: str) -> dict[str, object] | None:
    query = values_of(version_id).where(customer_values.c.customer_id == customer_id)
    row = connection.execute(query).mappings().first()
    return None if row is None else dict(row)
