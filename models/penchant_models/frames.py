"""The door through which a caller's pandas or Polars frame enters the library."""

from typing import TYPE_CHECKING, TypeAlias, Union

import polars as pl

from penchant_models.errors import BadInput

if TYPE_CHECKING:
    import pandas as pd

Frame: TypeAlias = Union[pl.DataFrame, "pd.DataFrame"]


def as_polars(data: Frame, *required: str | None) -> pl.DataFrame:
    """`data` as a Polars frame, checked to hold every column in `required` that is not None."""
    try:
        frame = data if isinstance(data, pl.DataFrame) else pl.from_pandas(data)
    except (TypeError, ValueError) as error:
        raise BadInput(f"Each column of the frame must hold values of one type. {error}") from None
    for name in required:
        if name is not None and name not in frame.columns:
            raise BadInput(f"There is no column {name!r}. The columns are: {', '.join(frame.columns)}.")
    return frame
