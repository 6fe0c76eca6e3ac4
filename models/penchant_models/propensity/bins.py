"""A column cut into a few labelled groups, for plots, audits and drift."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from penchant_models.propensity.features import Feature
from penchant_models.values import as_category


@dataclass(frozen=True, slots=True)
class Binning:
    """Ranges between `cuts`, or `levels`. After them come a bin for any other level and one for the missing value."""

    labels: tuple[str, ...]
    cuts: tuple[float, ...] = ()
    levels: tuple[str, ...] | None = None

    @property
    def all_labels(self) -> tuple[str, ...]:
        return (*self.labels, "(other)", "(missing)")

    def assign(self, values: pl.Series) -> NDArray[np.intp]:
        """The bin of each normalised value."""
        if self.levels is None:
            bins = np.searchsorted(self.cuts, values.to_numpy(), "right")
        else:
            places = {as_category(level): place for place, level in enumerate(self.levels)}
            bins = values.replace_strict(places, default=len(places), return_dtype=pl.Int64).to_numpy()
        return np.where(values.is_null().to_numpy(), len(self.labels) + 1, bins)


def binning(feature: Feature, values: pl.Series, most: int) -> Binning:
    """The commonest levels; each number, if there are few; or else ranges of about equal size."""
    if feature.kind == "category":
        return Binning(feature.levels[:most], levels=feature.levels[:most])
    if feature.kind == "flag":
        return Binning(("no", "yes"), (0.5,))
    numbers = values.drop_nulls().to_numpy()
    distinct = np.unique(numbers)
    if len(distinct) <= most:
        return Binning(tuple(map(_spell, distinct)) or ("any",), tuple(distinct[1:].tolist()))
    quantiles = np.quantile(numbers, np.arange(1, most) / most, method="higher")
    # A value that fills several bins, as zero often does, is parted from the values above it.
    above = distinct[(distinct.searchsorted(quantiles[1:][np.diff(quantiles) == 0]) + 1).clip(max=len(distinct) - 1)]
    cuts = np.setdiff1d([*quantiles, *above], distinct[:1]).tolist()
    starts = list(map(_spell, cuts))
    between = [f"{start} to under {end}" for start, end in pairwise(starts)]
    return Binning((f"under {starts[0]}", *between, f"{starts[-1]} or more"), tuple(cuts))


def are_rare(feature: Feature, values: pl.Series) -> NDArray[np.bool_]:
    """Which normalised values are levels that the model pools as rare."""
    if feature.kind != "category":
        return np.zeros(len(values), bool)
    return (~values.is_in(list(feature.codes()))).fill_null(False).to_numpy()


def _spell(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 1e5 else f"{number:,.6g}"
