"""The order lines of a training's data, for every kind that learns from orders."""

from collections.abc import Collection, Mapping

from pydantic import BaseModel

from penchant.domain.order_lines import OrderOptions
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
