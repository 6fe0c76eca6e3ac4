"""A caller's column of dates, which pandas and Polars leave as text unless asked."""

import polars as pl

from penchant_models.errors import BadInput

_YEAR_FIRST = r"^(?<day>\d{4}-?\d\d-?\d\d)(?:$|[ T](?:(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d))?)?)"


def as_times(column: pl.Series, field: str = "date") -> pl.Series:
    """Dates or timestamps. Text must be year first, as any other order would be a guess; its clock is not converted."""
    if column.dtype in (pl.Date, pl.Datetime):
        return column
    text = column.cast(pl.String).str.strip_chars().replace(["", "NaN"], None)
    hour, minute, second = (pl.col(unit).cast(pl.Int64).fill_null(0) for unit in ("hour", "minute", "second"))
    day = pl.col("day").str.replace_all("-", "", literal=True).str.to_date("%Y%m%d", strict=False).cast(pl.Datetime)
    found = text.str.extract_groups(_YEAR_FIRST).struct.unnest()
    times = found.select(day + pl.duration(hours=hour, minutes=minute, seconds=second)).to_series()
    if len(unread := text.filter(times.is_null() & text.is_not_null())):
        raise BadInput(
            f"The column {column.name!r} must hold dates, or text like 2027-01-31, and holds {unread[0]!r}. "
            "Parse it first.",
            field,
        )
    return times.alias(column.name)
