"""The door through which a caller's frame enters the library, and what whole columns of values mean."""

from datetime import date
from numbers import Real
from typing import TYPE_CHECKING, TypeAlias, TypeVar, Union

import polars as pl

from penchant_models.errors import BadInput
from penchant_models.values import NO_BREAK_SPACE, UNUSUAL_ID, as_id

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
        frame = data if isinstance(data, pl.DataFrame) else pl.from_pandas(_words_among_numbers_as_text(data))
    except (TypeError, ValueError) as error:
        raise BadInput(f"Each column of the frame must hold values of one type. {error}") from None
    for name in required:
        if name is not None and name not in frame.columns:
            raise BadInput(f"There is no column {name!r}. The columns are: {', '.join(frame.columns)}.")
    return frame


def _words_among_numbers_as_text(data: "pd.DataFrame") -> "pd.DataFrame":
    """A pandas column may hold both 31 and "unknown", which Arrow refuses."""
    from pandas.api.types import infer_dtype

    mixed = [
        name
        for name, column in data.items()
        if infer_dtype(column) in ("mixed", "mixed-integer")
        and all(isinstance(value, str | Real) for value in column.dropna())
    ]
    return data.astype(dict.fromkeys(mixed, "string")) if mixed else data


def folded(texts: Column) -> Column:
    """`values.fold` of each."""
    return tidied(texts).str.to_lowercase()


def tidied(texts: Column) -> Column:
    """`values.tidy` of each."""
    return texts.str.strip_chars().str.replace_all(NO_BREAK_SPACE, " ", literal=True).str.normalize("NFC")


def as_ids(column: pl.Series) -> pl.Series:
    """`values.as_id` of each, and null where blank. pandas turns whole numbers with gaps into floats."""
    text = (column.fill_nan(None) if column.dtype.is_float() else column).cast(pl.String)
    if (digits := text if column.dtype.is_integer() else as_digits(text)) is not None:
        return digits
    firsts = text.filter(changes(text))
    odd = firsts.filter(firsts.str.contains(UNUSUAL_ID)).unique()
    respelled = {old: new or None for old in odd if (new := as_id(old)) != old or not new}
    return text.replace(respelled) if respelled else text


def as_digits(text: pl.Series) -> pl.Series | None:
    """The ids in a column that holds only 17850 or 17850.0 and the like, found far sooner than by a pattern."""
    whole = text.str.strip_suffix(".0") if text.head(100).str.ends_with(".0").any() else text
    fits = (part.cast(pl.Int64, strict=False).null_count() == part.null_count() for part in (whole.head(20), whole))
    return whole if all(fits) else None


def changes(column: pl.Series) -> pl.Series:
    """Flags each row that differs from the one before. An order's lines usually follow one another, so few do."""
    return column.ne_missing(column.shift())


def as_dates(ordinals: pl.Series) -> pl.Series:
    """The dates for which `values.as_day` gives these numbers."""
    return (ordinals - _EPOCH).cast(pl.Int32).cast(pl.Date)


def like(data: Frame, answer: pl.DataFrame) -> Frame:
    """An answer with a row for each row of `data`, as a frame of the same library. A pandas frame lends its index."""
    return answer if isinstance(data, pl.DataFrame) else answer.to_pandas().set_index(data.index)
