"""Order lines for baskets and recommenders, and one row for each purchase for customer values."""

import polars as pl

from penchant.tables.feeds.lookups import PURCHASE
from penchant.tables.feeds.products import has_event, product_lines
from penchant.tables.feeds.visits import visit_id
from penchant.tables.source import Notes, shorten
from penchant.tables.values.numbers import finite

_ORDER = ["order_id", "customer_id", "date"]


def describe_orders(hits: pl.DataFrame, own_customer_ids: bool, notes: Notes) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Order lines and purchases, from hits in visit order. A product's price in a feed is its line's total."""
    in_visit = pl.col("customer").forward_fill().backward_fill().over("visit")
    orders = hits.select(
        "hit",
        "product_list",
        is_order=has_event(PURCHASE),
        order_id=pl.col("purchaseid").fill_null(pl.concat_str(visit_id(), "step", separator="_")),
        customer_id=in_visit if own_customer_ids else "visitor_id",
        date="time",
    )
    orders = orders.filter("is_order").sort("date", "order_id", "hit")
    lines = product_lines(orders, "hit", *_ORDER)
    lines = lines.with_columns(_numbers(lines[name], notes) for name in ("quantity", "amount"))
    totals = lines.group_by("hit").agg(pl.sum("amount").round(8))
    purchases = orders.join(totals, on="hit", how="left", maintain_order="left")
    price = pl.when(pl.col("quantity") != 0).then((pl.col("amount") / pl.col("quantity")).round(8))
    return (
        lines.drop_nulls("item").select(*_ORDER, "item", "category", "quantity", price.alias("unit_price"), "amount"),
        purchases.select(*_ORDER, pl.col("amount").fill_null(0)),
    )


def _numbers(text: pl.Series, notes: Notes) -> pl.Series:
    numbers = finite(text.cast(pl.Float64, strict=False))
    if len(wrong := text.filter(numbers.is_null()).drop_nulls()):
        notes.add(f"A product's {text.name} that is not a number, such as {shorten(wrong[0])!r}, is left empty.")
    return numbers
