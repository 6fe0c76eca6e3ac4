"""Adds up orders by hour and group."""

from collections.abc import Iterator

from sqlalchemy import Connection

from penchant.storage.orders import Order, orders, read_orders
from penchant.storage.results.credits import Credit, credits
from penchant.storage.results.groups import Group
from penchant.storage.results.sums import Period, Sums, hour_of

UNATTRIBUTED = "unattributed"
"""The grouping of the orders that follow no decision. They belong to every question's answer."""
UNCONVERTED = "unconverted"
"""The grouping, by currency, of the orders that have no rate. Its revenue is in that currency."""


def add_sales(connection: Connection, period: Period, sums: Sums) -> list[tuple[Order, Credit]]:
    """Adds a period's orders to the sums, once in every grouping, and returns those that were credited."""
    sold, credited = read_orders(connection, period.holds(orders.c.at)), []
    for order, credit in zip(sold, credits(connection, sold), strict=True):
        for group, conversions, revenue in _shares(order, credit):
            figures = sums[hour_of(order.at), group]
            figures["conversions"] += conversions
            figures["revenue"] += revenue
        credited += [(order, credit)] if credit else []
    return credited


def _shares(order: Order, credit: Credit | None) -> Iterator[tuple[Group, int, float]]:
    conversions, revenue = int(order.state != "return"), order.revenue or 0.0
    if order.revenue is None:
        yield (UNCONVERTED, "", order.currency or ""), conversions, order.value - order.refunded
    if credit is None:
        yield (UNATTRIBUTED, "", ""), conversions, revenue
        return
    yield from ((group, conversions, revenue) for group in credit.groups)
    # What no offer led to is unattributed here, whatever decision the order follows.
    rest = ("source", "", UNATTRIBUTED), 1 - sum(share for _, share in credit.sources)
    for place, (group, share) in enumerate([*credit.sources, rest]):
        yield group, 0 if place else conversions, revenue * share
