"""The journal's latest decisions, and the orders that the same people then placed."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from datetime import datetime
from typing import Any, TypeVar

from sqlalchemy import Connection, Integer, Row, cast, func, select

from penchant.domain.people import ID_COLUMNS
from penchant.storage.decisions import decisions
from penchant.storage.orders import orders

Owner = TypeVar("Owner", bound=Hashable)
_IDS = tuple(reversed(ID_COLUMNS.values()))
"""The narrowest first: session, visitor, customer."""


def start_of_latest(connection: Connection, since: datetime, most: int) -> datetime:
    """`since`, or the later moment from which there are only `most` decisions."""
    query = select(decisions.c.at).where(decisions.c.at >= since).order_by(decisions.c.at.desc())
    return connection.scalar(query.offset(most - 1).limit(1)) or since


def decisions_since(connection: Connection, since: datetime) -> Sequence[Row[Any]]:
    """The ids, features, cart and value bin of each decision since then, oldest first."""
    query = select(*decisions.c[(*_IDS, "at", "features", "cart", "value_bin")])
    return connection.execute(query.where(decisions.c.at >= since).order_by(decisions.c.at)).all()


def arrivals_since(connection: Connection, since: datetime) -> Sequence[Row[*tuple[Any, ...]]]:
    """For each placement and session: its ids, `at` what time it first asked, and whether it was in the `holdback`."""
    keys, first = decisions.c[("placement", *_IDS)], func.min(decisions.c.at).label("at")
    query = select(*keys, first, func.max(cast(decisions.c.holdback, Integer)).label("holdback"))
    return connection.execute(query.where(decisions.c.at >= since).group_by(*keys).order_by(first)).all()


def orders_since(connection: Connection, since: datetime) -> Sequence[Row[Any]]:
    return connection.execute(select(*orders.c[(*_IDS, "at", "state", "revenue")]).where(orders.c.at >= since)).all()


def orders_by_owner(
    sold: Iterable[Row[Any]], seen: Iterable[Row[Any]], owner_of: Callable[[Row[Any]], Owner]
) -> dict[Owner, list[Row[Any]]]:
    """Gives each order to the owner of the last row in `seen` of its session, or else of its visitor or customer."""
    owners = {key: owner_of(row) for row in seen for key in _keys(row)}
    found = defaultdict[Owner, list[Row[Any]]](list)
    for order in sold:
        if key := next((key for key in _keys(order) if key in owners), None):
            found[owners[key]].append(order)
    return found


def _keys(row: Row[Any]) -> list[tuple[str, str]]:
    return [(column, value) for column in _IDS if (value := getattr(row, column))]
