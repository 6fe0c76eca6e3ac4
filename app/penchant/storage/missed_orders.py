"""The orders that were stored while the hot store was down, until their buyers' profiles have been read again."""

from collections.abc import Iterable

from sqlalchemy import Column, Integer, Table, Text, delete, insert, select

from penchant.storage.database import Database
from penchant.storage.metadata import metadata

missed_orders = Table(
    "missed_orders",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("order_id", Text, nullable=False),
    sqlite_autoincrement=True,
    info={"transient": True},
)


def add(database: Database, order_ids: Iterable[str]) -> None:
    with database.write() as connection:
        connection.execute(insert(missed_orders), [{"order_id": order_id} for order_id in order_ids])


def oldest(database: Database, most: int) -> dict[int, str]:
    """Each order's id, by its number in the list."""
    with database.read() as connection:
        return dict(connection.execute(select(missed_orders).order_by(missed_orders.c.id).limit(most)).all())


def remove(database: Database, numbers: Iterable[int]) -> None:
    with database.write() as connection:
        connection.execute(delete(missed_orders).where(missed_orders.c.id.in_(list(numbers))))
