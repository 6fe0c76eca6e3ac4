"""Columns that give the outcome away. A model that used them would shine in training and fail on the page."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from penchant_models.propensity.quality import auc

LEAK_AUC = 0.95
DOUBTFUL_AUC = 0.8
_PARTNERS, _RELATED = 3, 0.4
"""Each number is paired with so many others, if their ranks correlate this well."""
_FOLDS = 5
_BINS = 64
_ONLY, _ALMOST_ONLY = 0.002, 0.03
"""The share of exceptions that these words allow for."""
_COVERAGE = 0.02
"""A value counts only if this share of the buyers have it."""


@dataclass(frozen=True, slots=True)
class Suspicion:
    leaks: bool
    """Otherwise the column is merely strong enough to ask about."""
    reason: str


def suspect(
    values: pl.Series, bought: NDArray[np.bool_], weights: NDArray[np.float64], groups: NDArray[np.uint64]
) -> Suspicion | None:
    """What is suspicious about one normalised column, if anything."""
    strength = _auc_alone(values, bought, weights, groups)
    alone = f"alone it predicts the outcome with AUC {strength:.2f}"
    if strength >= LEAK_AUC:
        return Suspicion(True, alone)
    if value := _exclusive_value(values, bought, _ONLY):
        return Suspicion(True, f"only buyers have {value}")
    if strength >= DOUBTFUL_AUC:
        return Suspicion(False, alone)
    if value := _exclusive_value(values, bought, _ALMOST_ONLY):
        return Suspicion(False, f"almost only buyers have {value}")
    if value := _exclusive_value(values, ~bought, _ONLY):
        return Suspicion(False, f"no buyer has {value}")
    return None


def leaking_pairs(
    numbers: pl.DataFrame, bought: NDArray[np.bool_], weights: NDArray[np.float64], groups: NDArray[np.uint64]
) -> Iterator[tuple[str, str, float]]:
    """Related columns whose difference gives the outcome away, as a total and a fare do, and its AUC."""
    ranks = numbers.select(pl.all().rank().fill_null(strategy="mean")).to_numpy()
    with np.errstate(invalid="ignore", divide="ignore"):
        related = np.nan_to_num(np.corrcoef(ranks, rowvar=False)) - np.eye(numbers.width)
    partners = np.argsort(-related, kind="stable")[:, :_PARTNERS].tolist()
    pairs = {(min(a, b), max(a, b)) for a, own in enumerate(partners) for b in own if related[a, b] >= _RELATED}
    for first, second in sorted(pairs):
        one, other = numbers.to_series(first), numbers.to_series(second)
        if (strength := _auc_alone(one - other, bought, weights, groups)) >= LEAK_AUC:
            yield one.name, other.name, strength


def _auc_alone(
    values: pl.Series, bought: NDArray[np.bool_], weights: NDArray[np.float64], groups: NDArray[np.uint64]
) -> float:
    """The AUC of the purchase rate of each row's bin, taken from other rows, or if more, of the number itself."""
    ranks = values.rank("dense").fill_null(0).to_numpy().astype(np.intp)
    bins, as_it_is = ranks, 0.5
    if values.dtype.is_numeric():
        cuts = np.unique(np.quantile(ranks, np.linspace(0, 1, _BINS), method="nearest"))
        # A cut is a bin of its own, since a value such as zero often stands apart from its neighbours.
        bins = cuts.searchsorted(ranks, "left") + cuts.searchsorted(ranks, "right")
        as_it_is = auc(np.bincount(ranks, weights * bought), np.bincount(ranks, weights * ~bought)).item()

    cells, size = bins * _FOLDS + (groups % _FOLDS).astype(np.intp), (bins.max() + 1) * _FOLDS
    buyers, others = (np.bincount(cells, weights * side, size).reshape(-1, _FOLDS) for side in (bought, ~bought))
    buyers_elsewhere, others_elsewhere = (side.sum(axis=1, keepdims=True) - side for side in (buyers, others))
    prior = weights.mean()
    rates = (buyers_elsewhere + prior * np.average(bought, weights=weights)) / (
        buyers_elsewhere + others_elsewhere + prior
    )
    _, order = np.unique(rates.ravel(), return_inverse=True)
    binned = auc(np.bincount(order, buyers.ravel()), np.bincount(order, others.ravel())).item()
    return float(max(binned, as_it_is, 1 - as_it_is))


def _exclusive_value(values: pl.Series, side: NDArray[np.bool_], allowed: float) -> str | None:
    """Words for a value, or kind of value, that many rows of `side` have, and no others, beyond any chance."""
    counts = (
        pl.DataFrame({"value": values, "side": side})
        .group_by("value")
        .agg(rows=pl.len(), inside=pl.col("side").sum())
        .sort("rows", "value", descending=True)
    )
    rate, filled = side.mean(), counts.drop_nulls("value")
    enough = max(_COVERAGE * side.sum(), math.log(1e-9) / math.log(rate))
    exceptions = allowed * min(1, 2 * (1 - rate))
    exclusive = (pl.col("inside") >= enough) & (pl.col("inside") >= (1 - exceptions) * pl.col("rows"))

    def together(rows: pl.DataFrame) -> bool:
        return bool(rows.select(pl.col("rows", "inside").sum()).select(exclusive).item())

    if together(filled):
        return "a value in it"
    if together(filled[1:]):
        return f"a value other than {_spell(filled['value'][0])}"
    found = counts.filter(exclusive)["value"]
    return None if found.is_empty() else "it empty" if found[0] is None else f"the value {_spell(found[0])}"


def _spell(value: str | float) -> str:
    return repr(value) if isinstance(value, str) else f"{value:g}"
