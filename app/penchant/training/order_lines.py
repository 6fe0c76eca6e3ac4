"""The order lines of a training's data, for every kind that learns from orders."""

from collections.abc import Collection, Mapping

import polars as pl
from pydantic import BaseModel

from penchant.domain.order_lines import OrderOptions
from penchant.tables import roles
from penchant.tables.orders.reader import OrderLines, read_orders
from penchant.tables.survey import ColumnType
from penchant.training.erased import leave_out_customers
from penchant.training.run import Run


def order_lines(
    run: Run,
    options: BaseModel,
    needs: Collection[str],
    wants: Collection[str] = (),
    extra: Mapping[str, ColumnType] | None = None,
) -> OrderLines:
    """`options` may name columns as `OrderOptions` does. Rows that the run was handed are order lines already."""
    given = OrderOptions.model_validate(options.model_dump(include=set(OrderOptions.model_fields)))
    run.orders = read_orders(run.table, given, needs, wants, extra, settled=run.rows is not None)
    if customer := run.orders.columns.get("customer"):
        leave_out_customers(run.table, run.database, customer)
    return run.orders


def keep(run: Run, lines: pl.DataFrame) -> pl.DataFrame:
    """Adds lines that were read from a file to the version's history, and returns them as they are.

    Only a customer's id can be erased, so a visitor's or a session's that stands for the order is not kept.
    """
    if (read := run.orders) is None or run.rows is not None:
        return lines
    kept, order = lines, read.columns.get("order")
    is_person = order and any(roles.candidates(role, [order]) for role in ("customer", "visitor", "session"))
    if "order" in lines and (order is None or (is_person and order != read.columns.get("customer"))):
        kept = kept.with_columns(pl.col("order").rank("dense")) if "item" in lines else kept.drop("order")
    if read.plan.sales.are_views:
        kept = kept.with_columns(viewed=True)
    run.history.add(kept)
    return lines
