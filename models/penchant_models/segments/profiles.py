"""What the visitors of a segment are like, feature by feature."""

import numpy as np
import polars as pl

from penchant_models.arrays import Flags, Floats
from penchant_models.audiences.columns import Levels, read_column
from penchant_models.audiences.rule import spell
from penchant_models.segments.report import CommonValue, FeatureProfile, Quantiles

TOP_FEATURES = 5
TOP_VALUES = 5
QUANTILES = {"p10": 0.1, "p25": 0.25, "p50": 0.5, "p75": 0.75, "p90": 0.9}


class Profiler:
    """Describes groups of the rows of `features`, whose weights must be above zero."""

    def __init__(self, features: pl.DataFrame, weights: Floats) -> None:
        self._features, self._weights = features, weights
        self._columns: dict[str, Floats | Levels] = {}

    def top_features(self, members: Flags, centre: Floats) -> tuple[FeatureProfile, ...]:
        """The features with the largest mean SHAP values, of either sign."""
        top = [at for at in np.argsort(-abs(centre), kind="stable")[:TOP_FEATURES] if centre[at] and members.any()]
        return tuple(self._profile(self._features.columns[at], float(centre[at]), members) for at in top)

    def _profile(self, feature: str, contribution: float, members: Flags) -> FeatureProfile:
        if feature not in self._columns:
            self._columns[feature] = read_column(self._features[feature])
        column, weights = self._columns[feature], self._weights
        present = column.codes >= 0 if isinstance(column, Levels) else ~np.isnan(column)
        missing_share = float(np.average(~present[members], weights=weights[members]))
        profile = FeatureProfile(feature=feature, contribution=contribution, missing_share=missing_share)
        if isinstance(column, Levels):
            return profile.model_copy(update={"commonest": _commonest(column, members, weights)})
        if not (inside := members & present).any():
            return profile
        marks = np.quantile(column[inside], list(QUANTILES.values()), weights=weights[inside], method="inverted_cdf")
        summary = {
            "mean": float(np.average(column[inside], weights=weights[inside])),
            "overall_mean": float(np.average(column[present], weights=weights[present])),
            "quantiles": Quantiles(**dict(zip(QUANTILES, marks, strict=True))),
        }
        return profile.model_copy(update=summary)


def _commonest(column: Levels, members: Flags, weights: Floats) -> tuple[CommonValue, ...]:
    inside, overall = (np.bincount(column.codes + 1, w)[1:] / w.sum() for w in (weights * members, weights))
    return tuple(
        CommonValue(value=spell(column.spellings[at]), share=inside[at], overall_share=overall[at])
        for at in np.argsort(-inside, kind="stable")[:TOP_VALUES]
        if inside[at]
    )
