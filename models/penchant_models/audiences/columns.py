"""A feature as arrays: numbers, or the codes of normalised levels."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from penchant_models.arrays import Floats
from penchant_models.values import as_category


@dataclass(frozen=True, slots=True)
class Levels:
    codes: NDArray[np.intp]
    """Each row's place in `spellings`, or −1 where the value is missing."""
    spellings: list[str | bool]
    """The commonest spelling of each level, commonest level first."""


def read_column(column: pl.Series) -> Floats | Levels:
    """Numbers, with NaN where one is missing, for a numeric column; levels for any other."""
    if column.dtype.is_numeric():
        numbers = column.cast(pl.Float64).to_numpy()
        return np.where(np.isfinite(numbers), numbers, np.nan)
    text = column.cast(pl.String).rename("text")
    spelled = text.drop_nulls().value_counts().sort("count", "text", descending=[True, False])["text"].to_list()
    places: dict[str | None, int] = {None: -1}
    spellings: list[str | bool] = []
    codes = []
    for spelling in spelled:
        level = as_category(spelling)
        if level not in places:
            places[level] = len(spellings)
            spellings.append(spelling == "true" if column.dtype == pl.Boolean else spelling.strip())
        codes.append(places[level])
    rows = text.cast(pl.Enum(spelled)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    return Levels(np.array([*codes, -1], np.intp)[rows], spellings)
