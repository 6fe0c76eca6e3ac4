"""What each recommender version knows of each customer."""

from typing import Any

from sqlalchemy import Column, Connection, Select, Table, Text, select

from penchant.storage.catalogue import items
from penchant.storage.metadata import metadata
from penchant.storage.models import version_column

customer_histories = Table(
    "customer_histories",
    metadata,
    version_column(),
    Column("customer_id", Text, primary_key=True),
    Column("history", Text, nullable=False),
)
"""`history` is the text of a `penchant_models.recommend.profile.Profile`."""


def histories_of(version_id: int) -> Select[Any]:
    query: Select[Any] = select(*customer_histories.c["customer_id", "history"])
    return query.where(customer_histories.c.version_id == version_id)


def sensitive_items(connection: Connection) -> list[str]:
    return list(connection.scalars(select(items.c.folded).where(items.c.sensitive)))
