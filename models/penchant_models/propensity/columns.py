"""Whole columns, normalised by the functions that serve single values, and encoded as XGBoost reads them."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from penchant_models.errors import BadInput
from penchant_models.frames import Frame, as_polars
from penchant_models.propensity.features import NORMALISERS, Feature, Kind, Schema
from penchant_models.strays import without_strays
from penchant_models.threads import in_threads
from penchant_models.values import fold

_LARGEST = 1e37
"""Beyond this XGBoost's single precision overflows. No split can tell such values apart."""


def normalise(column: pl.Series, kind: Kind) -> pl.Series:
    """Text for a category, and otherwise floats, with null for what is missing."""
    if (kind in ("number", "flag") and column.dtype.is_numeric()) or (kind == "flag" and column.dtype == pl.Boolean):
        numbers = column.cast(pl.Float64).fill_null(np.nan).to_numpy()
        if not np.isinf(numbers).any():
            return pl.Series(column.name, numbers, nan_to_null=True)
    dtype = pl.String if kind == "category" else pl.Float64
    if column.null_count() == len(column):
        return column.cast(pl.Null).cast(dtype)
    if isinstance(column.dtype, pl.Categorical | pl.Enum):
        column = column.cast(pl.String)
    distinct = column.drop_nulls().unique(maintain_order=True)
    try:
        normal = pl.Series([NORMALISERS[kind](value) for value in distinct.to_list()], dtype=dtype)
    except ValueError as error:
        raise BadInput(f"In column {column.name!r}, {error}.", field=column.name) from None
    if column.dtype == dtype and normal.equals(distinct):
        return column
    return column.replace_strict(distinct, normal, default=None, return_dtype=dtype)


def spellings(column: pl.Series) -> pl.Series:
    """A category with each level in its commonest spelling."""
    levels = normalise(column, "category")
    spelled = column.cast(pl.String).str.strip_chars() if not column.dtype.is_numeric() else levels
    counts = pl.DataFrame({"level": levels, "spelled": spelled}).drop_nulls().group_by(pl.all()).len()
    commonest = counts.sort("len", "spelled", descending=[True, False]).unique("level", keep="first")
    return levels.replace_strict(commonest["level"], commonest["spelled"], default=None, return_dtype=pl.String)


def find_inputs(schema: Schema, columns: Iterable[str]) -> dict[str, str]:
    """Each input of the model that is among `columns` → its column. Raises BadInput if a feature has none."""
    columns = list(columns)
    folded = {fold(column): column for column in columns} | {column: column for column in columns}
    former = {name: column for column, name in schema.renamed.items()}
    found: dict[str, str] = {}
    for name in schema.inputs():
        for spelling in name, fold(name), fold(former.get(name, name)):
            if spelling in folded:
                found.setdefault(name, folded[spelling])
    absent = [
        f"{feature.name} (or the dates {' and '.join(feature.between)})" if feature.between else feature.name
        for feature in schema.features
        if feature.name not in found and not (feature.between and found.keys() >= set(feature.between))
    ]
    if absent:
        raise BadInput(
            f"The data has no column for: {', '.join(absent)}. Its columns are: {', '.join(columns)}. "
            "If a feature is not known, add it as an empty column."
        )
    return found


def with_numbers(schema: Schema, data: Frame) -> pl.DataFrame:
    """A caller's frame in which stray words among the model's numbers are missing, as they are in a file."""
    frame, kinds = as_polars(data), schema.inputs()
    numbers = [column for name, column in find_inputs(schema, frame.columns).items() if kinds[name] == "number"]
    return without_strays(frame, numbers, known=True)[0]


def read_features(schema: Schema, frame: pl.DataFrame) -> pl.DataFrame:
    """The normalised features of each row, in the model's order."""
    kinds, found = schema.inputs(), find_inputs(schema, frame.columns)
    values = dict(zip(found, in_threads(lambda name: normalise(frame[found[name]], kinds[name]), found), strict=True))
    for feature in schema.features:
        if feature.between and values.keys() >= set(feature.between):
            days = values[feature.between[1]] - values[feature.between[0]]
            values[feature.name] = days.fill_null(values[feature.name]) if feature.name in values else days
    return pl.DataFrame({name: values[name] for name in schema.names})


def encode(schema: Schema, values: pl.DataFrame) -> NDArray[np.float32]:
    """(rows, features) Normalised features as XGBoost takes them: levels as their codes, and NaN for missing."""
    matrix = np.empty((len(values), len(schema.features)), np.float32, order="F")

    def fill(place: int) -> None:
        feature, column = schema.features[place], values[schema.features[place].name]
        numbers = _codes(feature, column) if feature.kind == "category" else column
        np.clip(numbers.fill_null(np.nan).to_numpy(), -_LARGEST, _LARGEST, out=matrix[:, place], casting="same_kind")

    in_threads(fill, range(len(schema.features)))
    return matrix


def _codes(feature: Feature, column: pl.Series) -> pl.Series:
    codes = column.cast(pl.Enum(list(map(str, feature.codes()))), strict=False).to_physical().cast(pl.Float32)
    return codes.fill_null(len(feature.levels)).set(column.is_null(), None)
