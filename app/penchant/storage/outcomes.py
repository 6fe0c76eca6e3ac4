"""What counts, as one table: each order once, as a `purchase`, and the other events that have not been voided."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from sqlalchemy import Double, Select, Subquery, case, cast, literal, select, union_all

from penchant.storage.displays import events_and_displays
from penchant.storage.events import events as stored_events
from penchant.storage.orders import KEPT, orders

_ALIKE = ("at", "received_at", "session_id", "customer_id", "decision_id", "items", "reporter", "address_hash")


def outcomes(types: Collection[str], since: datetime, until: datetime | None = None) -> Subquery:
    """The orders and events of these types that happened in a period.

    Besides the columns that orders and events share, it has `type`; `visitor_id`, which is null where it is unproven;
    `value`, an order's being its revenue; `counts`, which is 0 for a return and otherwise 1; `kept`, which is false
    for an order refunded in whole; and `changed_at`.
    """
    sold: Select[Any] = select(
        *orders.c[_ALIKE],
        literal("purchase").label("type"),
        orders.c.visitor_id,
        orders.c.revenue.label("value"),
        cast(case((orders.c.state == "return", 0), else_=1), Double).label("counts"),
        KEPT.label("kept"),
        orders.c.changed_at,
    ).where(orders.c.at >= since, *([orders.c.at < until] if until else []))
    others = set(types) - {"purchase"}
    events = events_and_displays() if "display" in types else stored_events
    sent: Select[Any] = select(
        *events.c[_ALIKE],
        events.c.type,
        case((events.c.visitor_basis.is_distinct_from("claim"), events.c.visitor_id)).label("visitor_id"),
        events.c.value,
        cast(literal(1), Double).label("counts"),
        literal(True).label("kept"),
        events.c.received_at.label("changed_at"),
    ).where(
        events.c.type.in_(others),
        events.c.voided_at.is_(None),
        events.c.at >= since,
        *([events.c.at < until] if until else []),
    )
    if "purchase" not in types:
        return sent.subquery()
    return (union_all(sold, sent) if others else sold).subquery()
