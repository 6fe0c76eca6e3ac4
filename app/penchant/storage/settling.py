"""Keeps the table of orders in step with the events. Whoever changes an order's events settles it before committing."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from typing import TypeAlias
from zlib import crc32

from sqlalchemy import Connection, delete, exists, select, update

from penchant.domain.money import Currencies, rounded
from penchant.storage import clock, currencies
from penchant.storage.events import STANDING, EventRow, events, read_events
from penchant.storage.journal import encode, insert_statement, json_array
from penchant.storage.metadata import pages
from penchant.storage.orders import Order, orders, read_orders
from penchant.storage.reconciling import Reconciled, Why, reconcile
from penchant.storage.results import stale

_Orders: TypeAlias = dict[tuple[str, str], Order]

ORDERS_AT_ONCE = 200
"""How many to change in one transaction, since new events wait for it."""
_LOCKS, _BUCKETS = int.from_bytes(b"sale"), 64


def share(connection: Connection, order_ids: Iterable[str]) -> None:
    """Until commit, keeps other writers from these orders, and keeps out `exclude_others`. SQLite has one writer."""
    if connection.dialect.name == "postgresql":
        buckets = sorted({1 + crc32(order_id.encode()) % _BUCKETS for order_id in order_ids})
        own = "".join(f", pg_advisory_xact_lock({_LOCKS}, {bucket})" for bucket in buckets)
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock_shared({_LOCKS}, 0){own}")


def exclude_others(connection: Connection) -> None:
    """Waits for the events that are being stored, and holds up later ones until commit."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_LOCKS}, 0)")


def reports_of(connection: Connection, order_ids: Collection[str]) -> dict[str, list[EventRow]]:
    found = defaultdict[str, list[EventRow]](list)
    for some in pages(order_ids):
        for report in read_events(connection, events.c.order_id.in_(some)):
            found[report.order_id or ""].append(report)
    return found


def settle(connection: Connection, order_ids: Collection[str | None]) -> set[str]:
    """Writes these orders afresh from their events, and returns the customers whose earlier orders changed."""
    customers = set[str]()
    for some in pages(order_ids):
        customers |= write(connection, some, reports_of(connection, some), currencies.read(connection))
    return customers


def write(
    connection: Connection, ids: Collection[str], reports: dict[str, list[EventRow]], money: Currencies
) -> set[str]:
    """The same as `settle`, for one who has read the reports already."""
    now = clock.now(connection)
    old = _stored(connection, ids)
    new = _worked_out(ids, reports, old, money, now)
    changed = {key[0] for key in old.keys() | new.keys() if not _is_same(old.get(key), new.get(key))}
    gone, made = ([order for order in some.values() if order.id in changed] for some in (old, new))
    for some in pages({order.id for order in gone}):
        connection.execute(delete(orders).where(orders.c.id.in_(some)))
    if made:
        rows = json_array([encode(order) for order in made])
        connection.exec_driver_sql(insert_statement(orders, connection.dialect.name), (rows,))
    stale.reopen(connection, [order.at for order in gone + made], now, "sales")
    return {order.customer_id for order in gone if order.customer_id}


def convert_anew(connection: Connection, order_ids: Collection[str]) -> None:
    """Gives these orders today's rates in place of their own."""
    exclude_others(connection)
    connection.execute(update(orders).where(orders.c.id.in_(order_ids)).values(rate=0))
    settle(connection, order_ids)


def settle_the_rest(connection: Connection) -> None:
    """Settles the purchases for which a migration made no order."""
    unsettled = events.c.order_id.is_not(None), STANDING, ~exists().where(orders.c.id == events.c.order_id)
    settle(connection, connection.scalars(select(events.c.order_id).where(*unsettled).distinct()).all())


def fall_without(connection: Connection, chosen: Collection[EventRow]) -> tuple[int, float]:
    """The amounts by which the orders and their revenue would fall if these events were voided."""
    money, now, keys = currencies.read(connection), clock.now(connection), {row.key for row in chosen}
    count, revenue = 0, 0.0
    for some in pages({row.order_id for row in chosen}):
        old = _stored(connection, some)
        reports = {
            order_id: [replace(one, voided_at=now) if one.key in keys else one for one in own]
            for order_id, own in reports_of(connection, some).items()
        }
        new = _worked_out(some, reports, old, money, now)
        count += len(old) - len(new)
        revenue += sum(one.revenue or 0 for one in old.values()) - sum(one.revenue or 0 for one in new.values())
    return count, revenue


def explain(connection: Connection, order_ids: Collection[str]) -> dict[tuple[str, ...], Why]:
    """Why each report of these orders that adds no money does not, by the event's key."""
    return {key: why for one in _reconciled(connection, order_ids) for key, why in one.passed_over.items()}


def unmatched_refunds(connection: Connection) -> list[EventRow]:
    """The refunds, each once, of orders that the journal does not hold."""
    waiting = events.c.type == "refund", STANDING, ~exists().where(orders.c.id == events.c.order_id)
    ids = connection.scalars(select(events.c.order_id).where(*waiting).distinct()).all()
    return [refund for one in _reconciled(connection, ids) for refund in one.unmatched_refunds]


def _reconciled(connection: Connection, order_ids: Collection[str]) -> Iterator[Reconciled]:
    money, now = currencies.read(connection), clock.now(connection)
    return (reconcile(reports, money, now) for reports in reports_of(connection, order_ids).values())


def _stored(connection: Connection, ids: Collection[str]) -> _Orders:
    return {(one.id, one.caller): one for some in pages(ids) for one in read_orders(connection, orders.c.id.in_(some))}


def _worked_out(
    ids: Collection[str], reports: dict[str, list[EventRow]], old: _Orders, money: Currencies, now: datetime
) -> _Orders:
    """An order keeps its credit, and the rate of its day, so that a later refund takes back what the order brought."""
    new = {(one.id, one.caller): one for each in ids for one in reconcile(reports.get(each, ()), money, now).orders}
    for key in old.keys() & new.keys():
        order, rate = new[key], old[key].rate
        order.credit = old[key].credit
        if rate and order.currency == old[key].currency:
            order.rate, order.revenue = rate, rounded((order.value - order.refunded) * rate)
    return new


def _is_same(old: Order | None, new: Order | None) -> bool:
    return old is not None and new is not None and replace(new, changed_at=old.changed_at) == old
