"""What the record knows of customers: the values that models stored, and their purchases."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import starmap
from typing import Any

from sqlalchemy import Connection, Select, TableClause, column, func, select, table, union

from penchant.domain.kinds import ProfileColumn
from penchant.storage.orders import KEPT, orders
from penchant.storage.past_orders import customer_purchases, past_orders
from penchant.storage.traits import customer_traits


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
    return list(connection.scalars(_page(_customers_of(source, version_id), after, limit)))


def known_after(
    connection: Connection, sources: Iterable[tuple[ProfileColumn, int]], files: Iterable[int], after: str, limit: int
) -> list[str]:
    """A page of the customers whom any of these versions knows, or who were imported or reported."""
    known = [*starmap(_customers_of, sources), select(customer_traits.c.customer_id)]
    known += [select(customer_purchases.c.customer_id).filter_by(version_id=version_id) for version_id in files]
    known += [select(past_orders.c.customer_id).distinct()]
    pages = union(*(select(_page(query, after, limit).subquery()) for query in known))
    return list(connection.scalars(pages.order_by("customer_id").limit(limit)))


def _customers_of(source: ProfileColumn, version_id: int) -> Select[Any]:
    rows = _table(source)
    return select(rows.c.customer_id).where(rows.c.version_id == version_id)


def _page(customers: Select[Any], after: str, limit: int) -> Select[Any]:
    customer_id = customers.selected_columns.customer_id
    return customers.where(customer_id > after).order_by(customer_id).limit(limit)


def purchases(
    connection: Connection, customer_ids: Sequence[str], limit: int
) -> Iterable[tuple[str, datetime, list[dict[str, Any]]]]:
    """The customer, time and items of each customer's latest `limit` orders."""
    age = func.row_number().over(partition_by=orders.c.customer_id, order_by=orders.c.at.desc()).label("age")
    theirs = orders.c.customer_id.in_(customer_ids) & KEPT
    ranked = select(*orders.c["customer_id", "at", "items"], age).where(theirs).subquery()
    return connection.execute(select(*ranked.c["customer_id", "at", "items"]).where(ranked.c.age <= limit)).all()


def _table(source: ProfileColumn) -> TableClause:
    return table(source.table, column("version_id"), column("customer_id"), column(source.column))
