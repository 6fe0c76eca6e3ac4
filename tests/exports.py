"""One simulated shop, written in the layouts in which platforms and spreadsheets export orders."""

import json

import numpy as np
import polars as pl
from polars import col, lit

PRICES = {"Tea": 4.0, "Pot": 30.0, "Beans": 12.5, "Filter": 2.0, "Scone": 3.0, "Jam": 5.25}


def _lines():
    random, rows = np.random.default_rng(0), []
    for order, day in enumerate(np.sort(random.choice(400, 120, replace=False)), 1001):
        customer, date = f"c{random.integers(30)}", str(np.datetime64("2025-01-01") + day)
        for item in random.choice(list(PRICES), random.integers(1, 4), replace=False):
            rows.append((order, customer, date, str(item), int(random.integers(1, 4)), PRICES[item]))
    lines = pl.DataFrame(rows, ["order", "customer", "date", "item", "quantity", "price"], orient="row")
    lines = lines.with_columns(line=col("quantity") * col("price"), is_first=col("order").is_first_distinct())
    return lines.with_columns(total=col("line").sum().over("order"))


LINES = _lines()
ORDERS = LINES.filter("is_first")
SPEND = LINES["line"].sum()
IS_OFF = col("order") % 5 == 0
"""The orders that some layouts mark as no sale."""
SPEND_OF_SALES = LINES.filter(~IS_OFF)["line"].sum()
WHO = ("order", "customer", "date")


def written(rows, *columns, **more):
    """CSV of these columns. An underscore in a keyword stands for a space."""
    return rows.select(*columns, **{name.replace("_", " "): value for name, value in more.items()}).write_csv()


def once(value):
    return pl.when("is_first").then(value)


def off_or(off, otherwise):
    return pl.when(IS_OFF).then(lit(off)).otherwise(lit(otherwise))


def shopify(lines=LINES):
    """Each order has a discount of 1 and shipping of 5. Those that are off were refunded or cancelled."""
    is_refunded = col("order") % 10 == 0
    return written(
        lines,
        Name=pl.format("#{}", "order"),
        Email=once(col("customer") + "@example.com"),
        Financial_Status=once(pl.when(is_refunded).then(lit("refunded")).otherwise(lit("paid"))),
        Currency=once(lit("USD")),
        Shipping=once(5),
        Total=once(col("total") + 4),
        Discount_Amount=once(1),
        Created_at=col("date") + " 10:15:00 -0500",
        Lineitem_quantity="quantity",
        Lineitem_name="item",
        Lineitem_price="price",
        Lineitem_sku=pl.when(col("item") != "Jam").then(col("item").str.to_uppercase()),
        Lineitem_fulfillment_status=lit("pending"),
        Cancelled_at=once(pl.when(IS_OFF & ~is_refunded).then("date")),
        Refunded_Amount=once(pl.when(is_refunded).then(col("total") + 4).otherwise(0)),
        Id=once(col("order") * 7),
        Receipt_Number=None,
    )


def ga4(*more):
    """A view of each order's items comes before its purchase."""
    events = []
    for (order, customer, date), lines in LINES.group_by(WHO, maintain_order=True):
        event = {"event_date": date.replace("-", ""), "user_id": customer, "user_pseudo_id": f"{order}.1"}
        event["items"] = lines.select("quantity", "price", item_id="item").to_dicts()
        events.append(event | {"event_name": "view_item", "ecommerce": {"transaction_id": "(not set)"}})
        events.append(event | {"event_name": "purchase", "ecommerce": {"transaction_id": f"T{order}"}})
    return "\n".join(map(json.dumps, [*events, *more]))
