"""A rule over a whole frame."""

from functools import reduce

import numpy as np
import polars as pl
from numpy.typing import NDArray

from penchant_models.audiences.rule import COMPARISONS, Condition, Rule
from penchant_models.frames import Frame, as_polars


def select(rule: Rule, data: Frame) -> NDArray[np.bool_]:
    """`rule.matches` for every row of `data`, which must have a column for each feature that the rule tests."""
    frame = as_polars(data, *rule.features)
    clauses = (reduce(np.logical_and, (_holds(test, frame[test.feature]) for test in c.all)) for c in rule.any)
    return reduce(np.logical_or, clauses)


def _holds(condition: Condition, column: pl.Series) -> NDArray[np.bool_]:
    if condition.is_comparison and column.dtype.is_numeric():
        numbers = column.cast(pl.Float64).to_numpy()
        return np.asarray(np.isfinite(numbers) & COMPARISONS[condition.op](numbers, condition.threshold))
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Null):
        return np.array([condition.holds(value) for value in column.to_list()], bool)
    distinct = column.unique()
    passing = distinct.filter(pl.Series([condition.holds(value) for value in distinct.to_list()], dtype=pl.Boolean))
    return column.is_in(passing.implode()).fill_null(False).to_numpy()
