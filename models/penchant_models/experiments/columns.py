"""Columns of a caller's frame as numbers, days and levels, with a clear refusal where they are not."""

from collections.abc import Callable

import polars as pl

from penchant_models.errors import BadInput
from penchant_models.frames import as_dates, folded
from penchant_models.values import MISSING_NUMBER_WORDS, as_category, as_day, as_number

LARGEST = 1e15


def numbers(column: pl.Series) -> pl.Series:
    """Flags become 1 and 0."""
    if not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
        column = _by_value(column, as_number, pl.Float64())
    column = column.cast(pl.Float64).fill_nan(None)
    if (column.abs() > LARGEST).any():
        raise BadInput(f"Column {column.name!r} holds a number that is infinite or beyond {LARGEST:g}.")
    return column


def gaps_in_measure(column: pl.Series) -> pl.Series | None:
    """Where a column of measured numbers is blank. None for text, and for numbers that only count the rows."""
    if column.dtype != pl.String and not column.dtype.is_numeric():
        return None
    text = column.cast(pl.String)
    gaps = folded(text).is_in(list(MISSING_NUMBER_WORDS)).fill_null(True)
    filled = text.filter(~gaps)
    steps = filled.cast(pl.Int64, strict=False).diff()
    counts_rows = not gaps.any() and steps.count() > 0 and steps.is_in([0, 1]).all() and steps.sum() > len(steps) / 20
    return gaps if filled.head(1_000).str.contains(r"^\W{0,2}\d[\d., ]*\W?$").all() and not counts_rows else None


def days(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.Date | pl.Datetime):
        return column.dt.date()
    return as_dates(_by_value(column, as_day, pl.Int32()))


def levels(column: pl.Series) -> pl.Series:
    """Spellings that differ in case or outer spaces become the commonest of them."""
    spellings: dict[str, str] = {}
    values = column.rename("value").value_counts().sort("count", "value", descending=True)["value"]
    for value in values:
        if (level := as_category(value)) is not None:
            spellings.setdefault(level, value.strip() if isinstance(value, str) else level)
    if column.dtype == pl.String and list(spellings.values()) == values.drop_nulls().to_list():
        return column
    return _by_value(column, lambda value: spellings.get(as_category(value) or ""), pl.String())


def visitors(column: pl.Series) -> pl.Series:
    """A 64-bit hash of each id. A row without one is a visitor of its own: often only buyers have an id."""
    ids = column.fill_nan(None) if column.dtype.is_float() else column
    own = pl.int_range(len(ids), dtype=pl.UInt64)
    return pl.select(pl.when(ids.is_null()).then(own).otherwise(ids.hash())).to_series()


def is_flag(column: pl.Series) -> bool:
    return bool(((column == 0) | (column == 1)).all())


def _by_value(column: pl.Series, read: Callable[[object], object], dtype: pl.DataType) -> pl.Series:
    distinct = column.unique().drop_nulls()
    try:
        values = pl.Series([read(value) for value in distinct], dtype=dtype)
    except ValueError as error:
        raise BadInput(f"In column {column.name!r}, {error}.") from None
    if distinct.is_empty():
        return pl.repeat(None, len(column), dtype=dtype, eager=True).alias(column.name)
    return column.replace_strict(distinct, values, default=None, return_dtype=dtype)
