"""Joins two records of order lines, so that an order which both hold counts once.

An order is known by its id. A credit note may bear its order's id, and two shops may count alike, so the id must come
with the same sign and no other customer. Where the records share no id at all, as when a file has none, the first is
taken to hold all that a customer bought on a day. It may end in the middle of its last day, so there the goods or the
money must agree too.
"""

import polars as pl

_DAY = pl.col("date").dt.date().alias("day")
_IS_RETURN = (pl.coalesce("amount", "quantity").sum() < 0).alias("is_return")
_CENTS = (pl.col("amount") * 100).round().alias("cents")


def joined(first: pl.DataFrame, second: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """The lines of `first` and of the orders that only `second` has, and the number of orders that both have.

    Both have `order`, `customer_id`, `date`, `item`, `quantity` and `amount`, and each `order` is one order.
    """
    if first.is_empty() or second.is_empty():
        return pl.concat([first, second], how="diagonal_relaxed"), 0
    ours, theirs = _orders(first.join(second, "order", "semi")), _orders(second)
    repeats = same_orders(ours, theirs)
    if repeats.is_empty():
        repeats = _same_visits(first, second, theirs)
    new = second.remove(pl.col("order").is_in(repeats.implode()))
    taken = pl.col("order").is_in(ours["order"].implode())
    new = new.with_columns(order=pl.when(taken).then(pl.col("order") + f" ({len(first)})").otherwise("order"))
    return pl.concat([first, new], how="diagonal_relaxed"), len(repeats)


def same_orders(ours: pl.DataFrame, theirs: pl.DataFrame) -> pl.Series:
    """The ids that stand for one order in both. Each has a row for an order: `order`, `customer_id`, `is_return`."""
    both = ours.join(theirs, ["order", "is_return"], suffix="_theirs")
    return both.filter((pl.col("customer_id") == pl.col("customer_id_theirs")).fill_null(True))["order"].unique()


def _orders(lines: pl.DataFrame) -> pl.DataFrame:
    return lines.group_by("order").agg(pl.max("customer_id"), _DAY.min(), pl.sum("amount"), _IS_RETURN)


def _same_visits(first: pl.DataFrame, second: pl.DataFrame, theirs: pl.DataFrame) -> pl.Series:
    visit, last_day = ["customer_id", "day"], first.select(_DAY.max()).item()
    ours = first.with_columns(_DAY).join(theirs, visit, "semi")
    shared = theirs.join(ours, visit, "semi")
    if shared.is_empty():
        return shared["order"]
    earlier, doubtful = shared.filter(pl.col("day") < last_day), shared.filter(day=last_day)
    lines = second.with_columns(_DAY).join(doubtful, "order", "semi")
    if ours["item"].count():
        other = lines.join(ours, [*visit, "item"], "anti")
        return pl.concat([earlier, doubtful.join(other, "order", "anti")])["order"]
    # One line of a file may be a whole order, or all of a day.
    sums = [ours, _orders(ours), ours.group_by(visit).agg(pl.sum("amount"))]
    paid = pl.concat([rows.select(*visit, _CENTS) for rows in sums])
    days = doubtful.with_columns(pl.col("amount").sum().over(visit))
    found = (rows.with_columns(_CENTS).join(paid, [*visit, "cents"], "semi") for rows in (doubtful, days))
    return pl.concat([earlier["order"], *(rows["order"] for rows in found)]).unique()
