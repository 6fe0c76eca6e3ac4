"""From a frame of lines to a `Log`."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from penchant_models.errors import BadInput, NoSignal
from penchant_models.fees import is_fee
from penchant_models.frames import Frame, as_polars
from penchant_models.items import Items, commonest, encode_items, encode_sorted
from penchant_models.matrices import binary
from penchant_models.recommend.config import RecommenderConfig
from penchant_models.recommend.log import Log
from penchant_models.times import as_times
from penchant_models.values import as_category, fold

MAX_ITEMS = 1_000_000
MAX_LEVELS = 200
"""The commonest values of the attribute get best-sellers of their own."""
VISITS_WITHOUT_DATES = 4
"""With neither orders nor dates, each customer's lines are dealt at random into this many orders."""


class Coded(NamedTuple):
    """A log, what its codes stand for, and how many lines were skipped for each reason."""

    log: Log
    items: list[str]
    customers: pl.Series
    levels: list[str]
    lines: int
    skipped: dict[str, int]
    fees: tuple[str, ...]
    names: dict[str, str]


def read_log(data: Frame, config: RecommenderConfig) -> Coded:
    frame = _checked(data, config)
    nothing = pl.repeat(None, len(frame), dtype=pl.String, eager=True)
    items = encode_items(frame[str(config.item)])
    customers, customer_ids = encode_sorted(frame[config.customer] if config.customer else nothing)
    levels, level_names = _levels(frame[config.attribute] if config.attribute else nothing)
    orders, _ = encode_sorted(frame[config.order] if config.order else nothing)
    lines = pl.DataFrame({"item": items.codes, "customer": customers, "order": orders, "level": levels}).with_columns(
        day=as_times(frame[config.date]).dt.epoch("s") / 86_400 if config.date else pl.lit(None, pl.Float64),
        rating=_numbers(frame[config.rating], "rating") if config.rating else None,
        quantity=_numbers(frame[config.quantity], "quantity") if config.quantity else None,
    )
    names = commonest(items.codes, frame[config.item_name] if config.item_name else nothing, len(items.ids))
    fees = _fees(items, names, config)
    lines, skipped = _usable(lines, fees, config)
    used = np.bincount(lines["item"].to_numpy(), minlength=len(items.ids)) > 0
    if used.sum() > MAX_ITEMS:
        raise BadInput(f"There are {used.sum():,} items, and the limit is {MAX_ITEMS:,}.", "item")
    renumbered = (np.cumsum(used, dtype=np.int32) - 1)[lines["item"].to_numpy()]
    log = _log(_with_orders(lines.with_columns(item=renumbered), config), len(customer_ids), config)
    spelled = items.spellings.filter(pl.Series(used)).to_list()
    named = {item: name for item, name, is_used in zip(items.ids, names, used, strict=True) if name and is_used}
    fee_ids = tuple(items.spellings.gather(fees))
    return Coded(log, spelled, customer_ids, level_names, len(lines), skipped, fee_ids, named)


def _checked(data: Frame, config: RecommenderConfig) -> pl.DataFrame:
    if config.item is None:
        raise BadInput("Name the column that holds the item.", "item")
    if config.order is None and config.customer is None:
        raise BadInput("Name an order or a customer column: nothing else says which items go together.", "customer")
    if config.rating and config.customer is None:
        raise BadInput("Ratings need a customer column.", "customer")
    if config.item in (config.order, config.customer):
        raise BadInput(f"{config.item!r} cannot be both the item and the order or customer.", "item")
    roles = (config.item, config.order, config.customer, config.date, config.rating, config.quantity, config.attribute)
    return as_polars(data, *roles, config.item_name)


def _numbers(column: pl.Series, role: str) -> pl.Series:
    if not column.dtype.is_numeric():
        raise BadInput(f"The column {column.name!r} must hold numbers, and holds {column.dtype}.", role)
    numbers = column.cast(pl.Float32)
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def _levels(column: pl.Series) -> tuple[pl.Series, list[str]]:
    distinct = column.unique().drop_nulls()
    levels = column.replace_strict(distinct, [as_category(v) for v in distinct], default=None, return_dtype=pl.String)
    counts = levels.rename("level").drop_nulls().value_counts().sort("count", "level", descending=[True, False])
    names = counts["level"].head(MAX_LEVELS).to_list()
    return levels.replace_strict(names, list(range(len(names))), default=-1, return_dtype=pl.Int32), names


def _fees(items: Items, names: pl.Series, config: RecommenderConfig) -> list[int]:
    """The codes of postage and fees, which go with everything and are no offer. Nobody rates them."""
    if config.rating:
        return []
    labels = names.fill_null(items.ids)
    flags = pl.select(is_fee(pl.lit(labels))).to_series() & ~items.ids.is_in([fold(item) for item in config.keep])
    return flags.arg_true().to_list()


def _usable(lines: pl.DataFrame, fees: list[int], config: RecommenderConfig) -> tuple[pl.DataFrame, dict[str, int]]:
    faults = {
        "no item": pl.col("item") < 0,
        "neither order nor customer": (pl.col("order") < 0) & (pl.col("customer") < 0),
        "postage or fees": pl.col("item").is_in(fees),
    }
    if config.quantity:
        faults["quantity of zero or less"] = (pl.col("quantity") <= 0).fill_null(False)
    if config.rating:
        faults["no rating"] = pl.col("rating").is_null()
    skipped = {}
    for reason, fault in faults.items():
        if count := lines.select(fault.sum()).item():
            skipped[reason] = count
            lines = lines.filter(~fault)
    if lines.is_empty():
        reasons = "".join(f" Skipped for {reason}: {count:,}." for reason, count in skipped.items())
        raise NoSignal(f"There are no lines to learn from.{reasons}")
    return lines, skipped


def _with_orders(lines: pl.DataFrame, config: RecommenderConfig) -> pl.DataFrame:
    """Numbers the orders from 0. Some exports name the customer on an order's first line only; others count each
    customer's orders from 1."""
    order, customer, day = pl.col("order"), pl.col("customer"), pl.col("day")
    if config.order and config.customer and (lines["customer"] < 0).any():
        lines = lines.with_columns(customer=pl.when(customer < 0).then(customer.max().over(order)).otherwise(customer))
    if config.date:
        visit = (day.floor() - day.min().floor()).fill_null(0)
    else:
        lines = lines.sort("customer", "item", "rating", "level") if (lines["order"] < 0).any() else lines
        visit = pl.lit(np.random.default_rng(config.seed).integers(VISITS_WITHOUT_DATES, size=len(lines)))
    within_customer = pl.when(order < 0).then(-1 - visit.cast(pl.Int64)).otherwise(order)
    key = customer.cast(pl.Int64) * 2**32 + within_customer
    return lines.with_columns(order=(key.rank("dense") - 1).cast(pl.Int32))


def _log(lines: pl.DataFrame, customer_count: int, config: RecommenderConfig) -> Log:
    orders = lines.group_by("order").agg(pl.col("customer", "level", "day").max()).sort("order")
    days = orders["day"].fill_null(strategy="min").fill_null(0.0).to_numpy()
    # A stray date in 1970 must not stretch the span, nor one in 2099 make every other order look old.
    first, last = np.quantile(days, [0.005, 0.995], method="nearest")
    days = np.where(days > last + (last - first) / 4, last, days)
    shape = (len(orders), int(lines["item"].to_numpy().max()) + 1)

    def matrix(chosen: pl.DataFrame, value: pl.Expr) -> sparse.csr_array:
        values = chosen.with_columns(value=value.cast(pl.Float32))["value"].to_numpy()
        return sparse.csr_array((values, (chosen["order"].to_numpy(), chosen["item"].to_numpy())), shape)

    ratings = None
    if config.rating:
        rating = pl.col("rating")
        lines = lines.group_by("order", "item").agg(rating.cast(pl.Float64).mean())
        ratings = matrix(lines, rating - rating.min() + 1)
        lines = lines.filter(rating >= rating.mean() - 1e-9)
    return Log(
        orders=binary(matrix(lines, pl.lit(1))),
        ratings=ratings,
        customers=orders["customer"].to_numpy(),
        levels=orders["level"].to_numpy(),
        days=days,
        customer_count=customer_count,
        half_life_days=config.half_life_days or float(days.max() - first) / 4 or 1.0,
    )
