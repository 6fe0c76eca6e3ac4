"""The door through which a caller's frame enters the library, and what whole columns of values mean."""

from datetime import date
from typing import TYPE_CHECKING, TypeAlias, TypeVar, Union

import polars as pl

from penchant_models.errors import BadInput
from penchant_models.values import NO_BREAK_SPACE

if TYPE_CHECKING:
    import pandas as pd

Frame: TypeAlias = Union[pl.DataFrame, "pd.DataFrame"]
Column = TypeVar("Column", pl.Series, pl.Expr)

_EPOCH = date(1970, 1, 1).toordinal()


def as_polars(data: Frame, *required: str | None) -> pl.DataFrame:
    """`data` as a Polars frame, checked to hold every column in `required` that is not None."""
    if not hasattr(data, "columns"):
        raise BadInput(f"Give a pandas or Polars frame, not a {type(data).__name__}.")
    try:
        frame = data if isinstance(data, pl.DataFrame) else pl.from_pandas(data)
    except (TypeError, ValueError) as error:
        raise BadInput(f"Each column of the frame must hold values of one type. {error}") from None
    for name in required:
        if name is not None and name not in frame.columns:
            raise BadInput(f"There is no column {name!r}. The columns are: {', '.join(frame.columns)}.")
    return frame


def folded(texts: Column) -> Column:
    """`values.fold` of each."""
    return texts.str.strip_chars().str.to_lowercase().str.replace_all(NO_BREAK_SPACE, " ", literal=True)


def as_dates(ordinals: pl.Series) -> pl.Series:
    """The dates for which `values.as_day` gives these numbers."""
    return (ordinals - _EPOCH).cast(pl.Int32).cast(pl.Date)
