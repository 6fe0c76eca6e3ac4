"""Stores a file of past orders, for learning and for customers' profiles."""

import polars as pl

from penchant.domain.imports import LoadedOrders, OrderImport
from penchant.domain.order_lines import OrderOptions
from penchant.domain.reading import ReadOptions
from penchant.operations.imports.loading import loading, without_erased
from penchant.operations.installation import Installation
from penchant.storage import currencies
from penchant.storage.importing import load_orders
from penchant.storage.past_orders import GUEST, past_orders
from penchant.storage.pruning import delete_in_batches
from penchant.tables.orders.reader import read_orders
from penchant.tables.reader import open_table
from penchant_models.errors import BadInput
from penchant_models.summary import counted

_OF_AN_ITEM = {"item": "item", "quantity": "quantity", "item_name": "name", "item_category": "category"}
"""The name that each column of a line has in an order's `items`."""


def import_file(installation: Installation, data: str, reading: ReadOptions, options: OrderImport) -> LoadedOrders:
    """All lines are checked before any is stored. An order that was imported before is replaced."""
    installation.progress("Reading the data")
    table = open_table(data, reading)
    read = read_orders(table, OrderOptions(**options.model_dump(exclude={"replace"})), needs=("date",))
    if read.plan.sales.are_views:
        raise BadInput("The rows are views, not purchases, so there is no order to import.", "data")
    if not (read.columns.keys() & {"order", "customer"} and read.columns.keys() & {"item", "amount"}):
        raise table.lacks("customer" if read.columns.keys() & {"item", "amount"} else "item")
    lines, notes = read.read(), list(table.notes)
    if "amount" in lines:
        lines = lines.with_columns(pl.col("amount") * _rate(installation, read.currency, notes))
    orders = without_erased(installation, _as_orders(lines, notes), "customer_id", notes)
    if orders.is_empty():
        raise BadInput(" ".join(["There is no order to store.", *notes]), "data")
    installation.progress(f"Storing {len(orders):,} orders")
    now = installation.now()
    with loading(installation, past_orders, orders["customer_id"], "import orders"):
        load_orders(installation.database, orders, now)
        if options.replace:
            delete_in_batches(installation.database, past_orders, past_orders.c.imported_at < now)
    customers = orders.filter(pl.col("customer_id") != GUEST)["customer_id"].n_unique()
    summary = f"Stored {counted(len(orders), 'order')} of {counted(customers, 'customer')}."
    return LoadedOrders(
        summary=summary, notes=notes, customers=customers, orders=len(orders), value=float(orders["value"].sum())
    )


def _rate(installation: Installation, currency: str | None, notes: list[str]) -> float:
    with installation.database.read() as connection:
        ours = currencies.read(connection)
    if ours.currency is None or currency in (None, ours.currency):
        return 1.0
    if (rate := ours.rate_of(currency)) is None:
        raise BadInput(
            f"The orders are in {currency}, and this installation's are in {ours.currency}. "
            "Give a rate with `penchant currency set`.",
            "currency",
        )
    notes.append(f"Converted {currency} to {ours.currency} at {rate:g}.")
    return rate


def _as_orders(lines: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """Rows for `past_orders`, in the order of its key. Without an id, a customer's lines of one day are an order."""
    lacking = {"order": pl.String, "customer_id": pl.String, "amount": pl.Float64}
    lines = lines.with_columns(pl.lit(None, dtype).alias(name) for name, dtype in lacking.items() if name not in lines)
    day = pl.when(pl.col("customer_id").is_not_null()).then(pl.col("date").dt.date().cast(pl.String))
    usable = lines.with_columns(pl.col("customer_id").fill_null(GUEST), id=pl.coalesce("order", day)).drop_nulls(
        ["id", "date"]
    )
    if lost := len(lines) - len(usable):
        notes.append(f"Lines without a date, or with neither an order nor a customer, were left out: {lost:,}.")
    items = pl.lit("")
    if "item" in usable:
        line = pl.struct(pl.col(column).alias(name) for column, name in _OF_AN_ITEM.items() if column in usable)
        usable = usable.with_columns(line=pl.when(pl.col("item").is_not_null()).then(line.struct.json_encode()))
        items = pl.col("line").str.join(",")
    orders = usable.group_by("customer_id", "id").agg(
        at=pl.min("date"), value=pl.when(pl.count("amount") > 0).then(pl.sum("amount")), items=items
    )
    return orders.with_columns(items=pl.format("[{}]", "items")).sort("customer_id", "id")
