"""The orders: one row for each sale, worked out from the events that report on it. See `reconciling` for how."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, Index, Select, Table, case, func, select

from penchant.storage.events import STANDING, Lines, Reporter, events
from penchant.storage.journal import index_where_known
from penchant.storage.metadata import columns_of, metadata
from penchant_models.values import Value

BY_BROWSER = "by_browser"


@dataclass(slots=True, kw_only=True)
class Order:
    """An order as it now stands. These fields are the table's columns."""

    id: str
    caller: str
    """Empty once the back end has reported the order. Until then, the session that reported it first."""
    state: Literal["sold", "refunded", "return"]
    """`refunded` means in whole. A `return` is a negative purchase that names no known order, and is no conversion."""
    at: datetime
    received_at: datetime
    """When its first report came."""
    changed_at: datetime
    reporter: Reporter
    address_hash: str | None
    session_id: str | None
    visitor_id: str | None
    """Null if only a browser's unproven word names the visitor."""
    customer_id: str | None
    decision_id: str | None
    currency: str | None
    """The currency of `value`, `refunded` and the prices. Null stands for the installation's own."""
    value: float
    refunded: float
    rate: float | None
    revenue: float | None
    """The value less refunds, in the installation's currency. Null if there is no rate."""
    items: Lines
    """What the customer kept. If the back end listed nothing, these are the page's lines, each marked `BY_BROWSER`."""
    features: dict[str, Value]
    credit: list[Any] | None = None
    """What results credited it to, which outlives the decisions. An empty list means nothing, for good."""


orders = Table(
    "orders",
    metadata,
    *columns_of(Order, key=("id", "caller")),
    Index("ix_orders_at", "at"),
    *(index_where_known("orders", name) for name in ("session_id", "visitor_id", "customer_id")),
)
KEPT = orders.c.state != "refunded"
"""True of the orders from which models and profiles learn."""
UNIQUE_ID = case((orders.c.caller == "", orders.c.id), else_=orders.c.caller + " " + orders.c.id)


def read_orders(connection: Connection, *conditions: ColumnElement[bool]) -> list[Order]:
    return [Order(**row) for row in connection.execute(select(orders).where(*conditions)).mappings()]


class Sale(NamedTuple):
    """What best-sellers need of an order."""

    at: datetime
    reporter: Reporter
    address_hash: str | None
    visitor_id: str | None
    items: Lines


def latest_sales(connection: Connection, since: datetime, most: int) -> list[Sale]:
    """The latest orders that stand as sold, newest first."""
    query = select(*orders.c[Sale._fields]).where(orders.c.at >= since, orders.c.state == "sold")
    return list(map(Sale._make, connection.execute(query.order_by(orders.c.at.desc()).limit(most))))


def voided_ids() -> Select[Any]:
    """The ids of the orders of which every report has been voided."""
    reports = select(events.c.order_id).where(events.c.type == "purchase", events.c.order_id.is_not(None))
    return reports.group_by(events.c.order_id).having(func.count().filter(STANDING) == 0)


def unconverted(connection: Connection) -> dict[str, float]:
    """The revenue of the orders that have no rate, by their currency."""
    query = select(orders.c.currency, func.sum(orders.c.value - orders.c.refunded)).where(orders.c.rate.is_(None))
    return dict(connection.execute(query.group_by(orders.c.currency).order_by(orders.c.currency)).all())


def named_in_a_currency(connection: Connection, since: datetime) -> set[str]:
    """The ids of the orders that name a currency, and either have no rate or were placed since then."""
    chosen = orders.c.currency.is_not(None), orders.c.rate.is_(None) | (orders.c.at >= since)
    return set(connection.scalars(select(orders.c.id).where(*chosen)))


def customers_of(connection: Connection, ids: Collection[str]) -> set[str]:
    chosen = orders.c.id.in_(ids), orders.c.customer_id.is_not(None)
    return set(connection.scalars(select(orders.c.customer_id).where(*chosen)))
