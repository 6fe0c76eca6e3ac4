"""A caller's rows as typed lines, and the one policy on which of them count."""

import numpy as np
import polars as pl

from penchant_models.arrays import Ints
from penchant_models.errors import BadInput
from penchant_models.frames import Frame, as_ids, as_polars
from penchant_models.lifetime.arrays import run_starts, to_day
from penchant_models.lifetime.config import LifetimeConfig
from penchant_models.lifetime.report import LineCounts
from penchant_models.times import as_times

MAX_AMOUNT = 1e15


def _as_numbers(column: pl.Series) -> pl.Series:
    numbers = column.cast(pl.Float64, strict=False)
    if numbers.is_finite().sum() == column.count():
        return numbers
    if len(unread := column.filter((numbers.is_null() & column.is_not_null()) | numbers.is_infinite())):
        raise BadInput(f"{unread[0]!r} in {column.name!r} is not a finite number.")
    return numbers.fill_nan(None)


def _amounts(frame: pl.DataFrame, config: LifetimeConfig) -> pl.Series:
    if config.amount:
        amounts = _as_numbers(frame[config.amount])
    elif config.quantity and config.price:
        quantity, price = _as_numbers(frame[config.quantity]), _as_numbers(frame[config.price])
        # Some exports mark a return on both columns, and their product must not turn it into a sale.
        amounts = quantity * price * (1 - 2 * ((quantity < 0) & (price < 0)).cast(pl.Int8))
    else:
        raise BadInput("Name the amount column, or both the quantity and the price column.", "amount")
    if len(huge := amounts.filter(amounts.abs() > MAX_AMOUNT)):
        raise BadInput(f"An amount of {huge[0]:g} is past the limit of {MAX_AMOUNT:g}.", "amount")
    return amounts


def usable_lines(data: Frame, config: LifetimeConfig) -> tuple[pl.DataFrame, LineCounts]:
    """The lines that have all their fields, as `customer`, `amount` and, where named, `day` and `end`."""
    frame = as_polars(data, config.customer, config.date, config.end, config.amount, config.quantity, config.price)
    if config.customer is None:
        raise BadInput("Name the customer column.", "customer")
    if config.date is None and config.retention is None:
        raise BadInput("Name the date column.", "date")
    days = {  # In a timestamp's own zone.
        role: as_times(frame[name], field).dt.date().to_physical()
        for role, field, name in (("day", "date", config.date), ("end", "end", config.end))
        if name
    }
    lines = pl.DataFrame({"customer": as_ids(frame[config.customer]), "amount": _amounts(frame, config), **days})

    counts = {}
    for reason, column in (("no_customer", "customer"), ("no_date", "day"), ("no_amount", "amount")):
        if column in lines and lines[column].has_nulls():
            counts[reason], lines = lines[column].null_count(), lines.drop_nulls(column)
    if config.date and config.as_of:
        later = lines["day"] > to_day(config.as_of)
        counts["after_as_of"], lines = int(later.sum()), lines.filter(~later)
    amounts = lines["amount"].to_numpy()
    for kind, chosen in (("zero_amount", amounts == 0), ("refunds", amounts < 0), ("purchases", amounts > 0)):
        counts[kind] = int(np.count_nonzero(chosen))
    return lines, LineCounts(**counts)


def number_ids(ids: pl.Series, seed: int = 0) -> tuple[pl.Series, Ints]:
    """The distinct ids in the order of their hashes, and each element's place among them.

    Sorting 64-bit hashes is several times as fast as grouping text. The answer is checked against the text, so a
    collision only costs another try.
    """
    hashes = ids.hash(seed).to_numpy()
    by_hash = np.argsort(hashes)
    starts = run_starts(hashes[by_hash])
    unique = ids[by_hash[starts]]
    places = np.empty(len(ids), np.int64)
    places[by_hash] = np.cumsum(starts) - 1
    return (unique, places) if (unique[places] == ids).all() else number_ids(ids, seed + 1)
