"""Takes what the journal has refunded or voided out of the orders that came from files."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

import polars as pl

from penchant.domain.money import Currencies
from penchant.storage import currencies, past_orders
from penchant.storage.database import Database
from penchant.storage.events import EventRow
from penchant.storage.orders import Order
from penchant.storage.reconciling import reconcile
from penchant.storage.settling import unmatched_refunds
from penchant.training.sessions import gather
from penchant_models.frames import folded
from penchant_models.values import fold


def less_reversals(database: Database, lines: pl.DataFrame) -> pl.DataFrame:
    """An order that the journal holds with its refunds is left to the journal, since a file may be net of them too."""
    if lines.is_empty():
        return lines
    undone = gather(database, past_orders.undone())
    same = lines.select("order", "customer_id").join(undone, "order", suffix="_undone")
    own = (pl.col("customer_id") == pl.col("customer_id_undone")).fill_null(True)
    lines = lines.remove(pl.col("order").is_in(same.filter(own)["order"].implode()))
    with database.read() as connection:
        refunds, money = defaultdict[str | None, list[EventRow]](list), currencies.read(connection)
        for refund in unmatched_refunds(connection):
            refunds[refund.order_id].append(refund)
    refunded = lines.filter(pl.col("order").is_in(list(refunds))).partition_by("order")
    return _net(lines, [_after(order, refunds[order["order"][0]], money) for order in refunded]) if refunded else lines


def _after(lines: pl.DataFrame, refunds: Sequence[EventRow], money: Currencies) -> Order:
    """The order as it would stand if the back end had reported it."""
    order_id, now = lines["order"][0], datetime.now(UTC)
    items = lines.drop_nulls("item").select("item", pl.col("quantity").fill_null(1), price=None).to_dicts()
    value = max(float(lines["amount"].sum()), 0)
    sale = EventRow(id=order_id, order_id=order_id, type="purchase", at=now, received_at=now, value=value, items=items)
    return reconcile([sale, *refunds], money, now).orders[0]


def _net(lines: pl.DataFrame, orders: Sequence[Order]) -> pl.DataFrame:
    net = pl.DataFrame(
        [
            (
                one.id,
                one.state == "refunded",
                1 - one.refunded / (one.value or 1),
                [fold(line["item"]) for line in one.items],
            )
            for one in orders
        ],
        {"order": pl.String, "\0gone": pl.Boolean, "\0share": pl.Float64, "\0kept": pl.List(pl.String)},
        orient="row",
    )
    went_back = pl.col("item").is_not_null() & ~pl.col("\0kept").list.contains(folded(pl.col("item")))
    kept = lines.join(net, "order", "left", maintain_order="left").remove(pl.col("\0gone") | went_back)
    return kept.with_columns(pl.col("amount") * pl.col("\0share").fill_null(1)).select(lines.columns)
