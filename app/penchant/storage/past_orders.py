"""Orders that the journal never saw: those that were imported, and what each version's file showed of a customer."""

from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime, time, timedelta
from typing import Any

import orjson
from sqlalchemy import JSON, Column, Connection, Double, Select, Table, Text, cast, exists, func, select, true, union

from penchant.storage.events import STANDING, events
from penchant.storage.lifetime import customer_values
from penchant.storage.metadata import Moment, metadata
from penchant.storage.models import version_column
from penchant.storage.orders import orders, voided_ids

GUEST = ""
"""The `customer_id` of an order that names no customer."""
NO_ITEM = ""
"""Stands for the goods of an order that does not name them."""

past_orders = Table(
    "past_orders",
    metadata,
    Column("customer_id", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("at", Moment, nullable=False),
    Column("value", Double),
    Column("items", JSON, nullable=False),
    Column("imported_at", Moment, nullable=False),
    sqlite_with_rowid=False,
)
"""`value` is in the installation's currency. Each of `items` has `item`, and perhaps `quantity`, `name`, `category`."""

customer_purchases = Table(
    "customer_purchases",
    metadata,
    version_column(),
    Column("customer_id", Text, primary_key=True),
    Column("bought", Text, nullable=False),
)
"""`bought` is JSON with two lists: each folded `item`, and `at` what second it was last bought, or 0 if unknown."""

Bought = tuple[str, str, float]
"""A customer, an item, and seconds since 1970."""


def every_order() -> Select[*tuple[Any, ...]]:
    customer_id, items = func.nullif(past_orders.c.customer_id, GUEST, type_=Text), cast(past_orders.c["items"], Text)
    return select(customer_id.label("customer_id"), *past_orders.c["id", "at", "value"], items.label("items"))


def undone() -> Select[*tuple[Any, ...]]:
    """The `order` and `customer_id` of each order that the journal voided, or holds along with a refund.

    Anyone can report an order under a guessed id, so a browser's voided order counts only with its customer.
    """
    columns = events.c.order_id.label("order"), events.c.customer_id
    proven = (events.c.caller == "") | events.c.customer_id.is_not(None)
    voided = select(*columns).where(events.c.order_id.in_(voided_ids()), proven)
    given_back = select(events.c.order_id).where(STANDING, (events.c.type == "refund") | (events.c.value < 0))
    refunded = select(orders.c.id, orders.c.customer_id).where(orders.c.id.in_(given_back), orders.c.state != "return")
    return select(union(voided, refunded).subquery())


def latest_items(connection: Connection, most: int) -> list[list[str]]:
    """The items of each of the latest imported orders, and then of the journal's latest sales; oldest first."""
    found: list[list[str]] = []
    for table, kept in (past_orders, true()), (orders, orders.c.state == "sold"):
        query = select(table.c["items"]).where(kept).order_by(table.c.at.desc(), table.c.id).limit(most)
        found += [[line["item"] for line in lines] for lines in reversed(connection.scalars(query).all()) if lines]
    return found


def imported(connection: Connection, customer_ids: Sequence[str], limit: int) -> Iterator[Bought]:
    """From each customer's latest `limit` imported orders, but for those that the journal has too."""
    same = exists().where(orders.c.id == past_orders.c.id, orders.c.customer_id == past_orders.c.customer_id)
    theirs = past_orders.c.customer_id.in_(customer_ids) & (func.coalesce(past_orders.c.value, 0) >= 0) & ~same
    age = func.row_number().over(partition_by=past_orders.c.customer_id, order_by=past_orders.c.at.desc()).label("age")
    ranked = select(*past_orders.c["customer_id", "at", "items"], age).where(theirs).subquery()
    latest = select(*ranked.c["customer_id", "at", "items"]).where(ranked.c.age <= limit)
    for customer_id, at, items in connection.execute(latest):
        for line in items or [{"item": NO_ITEM}]:
            if line.get("quantity") is None or line["quantity"] > 0:
                yield customer_id, line["item"], at.timestamp()


def trained(connection: Connection, version_ids: Collection[int], customer_ids: Sequence[str]) -> Iterator[Bought]:
    """Reads customers' purchases from these versions' files. A lifetime value model knows only the last one's day."""

    def theirs(table: Table, *columns: str) -> Sequence[Any]:
        chosen = table.c.version_id.in_(version_ids), table.c.customer_id.in_(customer_ids)
        return connection.execute(select(*table.c[("customer_id", *columns)]).where(*chosen)).all()

    for customer_id, text in theirs(customer_purchases, "bought"):
        bought = orjson.loads(text)
        yield from ((customer_id, item, at) for item, at in zip(bought["item"], bought["at"], strict=True))
    for customer_id, first, recency_days in theirs(customer_values, "first_purchase", "recency_days"):
        if first is not None:
            yield customer_id, NO_ITEM, datetime.combine(first + timedelta(recency_days), time(), UTC).timestamp()
