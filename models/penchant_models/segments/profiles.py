"""What the visitors of a segment are like, feature by feature."""

from collections.abc import Collection

import numpy as np
import polars as pl

from penchant_models.arrays import Flags, Floats
from penchant_models.audiences.columns import Levels, read_column
from penchant_models.audiences.rule import Condition, Rule, spell
from penchant_models.segments.report import CommonValue, FeatureProfile, Quantiles

TOP_FEATURES = 5
TOP_VALUES = 5
QUANTILES = {"p10": 0.1, "p25": 0.25, "p50": 0.5, "p75": 0.75, "p90": 0.9}


class Profiler:
    """Describes groups of the rows of `features`, whose weights must be above zero."""

    def __init__(self, features: pl.DataFrame, weights: Floats) -> None:
        self._features, self._weights = features, weights
        self._columns: dict[str, Floats | Levels] = {}

    def top_features(self, members: Flags, effects: Floats, tested: Collection[str] = ()) -> tuple[FeatureProfile, ...]:
        """The features with the largest mean SHAP values, of either sign, and any others that a rule has `tested`."""
        ranked = [(self._features.columns[at], float(effects[at])) for at in np.argsort(-abs(effects), kind="stable")]
        return tuple(
            self._profile(feature, effect, members)
            for rank, (feature, effect) in enumerate(ranked if members.any() else ())
            if (effect and rank < TOP_FEATURES) or feature in tested
        )

    def commonest_first(self, rule: Rule, members: Flags) -> Rule:
        """The same rule, whose lists begin with the values that most of the members have."""

        def reordered(test: Condition) -> Condition:
            if test.op != "in" or not isinstance(column := self._column(test.feature), Levels):
                return test
            shares: dict[object, float] = dict(
                zip(column.spellings, np.bincount(column.codes + 1, self._weights * members)[1:], strict=True)
            )
            listed = sorted(test.listed, key=lambda level: -shares[level])
            return Condition(feature=test.feature, op="in", value=tuple(listed))

        return Rule.of(*(map(reordered, clause.all) for clause in rule.any))

    def _column(self, feature: str) -> Floats | Levels:
        if feature not in self._columns:
            self._columns[feature] = read_column(self._features[feature])
        return self._columns[feature]

    def _profile(self, feature: str, contribution: float, members: Flags) -> FeatureProfile:
        column, weights = self._column(feature), self._weights
        present = column.codes >= 0 if isinstance(column, Levels) else ~np.isnan(column)
        missing_share = float(np.average(~present[members], weights=weights[members]))
        profile = FeatureProfile(feature=feature, contribution=contribution, missing_share=missing_share)
        if isinstance(column, Levels):
            return profile.model_copy(update={"commonest": _commonest(column, members, weights)})
        if not (inside := members & present).any():
            return profile
        values_at = np.quantile(
            column[inside], list(QUANTILES.values()), weights=weights[inside], method="inverted_cdf"
        )
        summary = {
            "mean": float(np.average(column[inside], weights=weights[inside])),
            "overall_mean": float(np.average(column[present], weights=weights[present])),
            "quantiles": Quantiles(**dict(zip(QUANTILES, values_at, strict=True))),
        }
        return profile.model_copy(update=summary)


def _commonest(column: Levels, members: Flags, weights: Floats) -> tuple[CommonValue, ...]:
    inside, overall = (np.bincount(column.codes + 1, w)[1:] / w.sum() for w in (weights * members, weights))
    return tuple(
        CommonValue(value=spell(column.spellings[at]), share=inside[at], overall_share=overall[at])
        for at in np.argsort(-inside, kind="stable")[:TOP_VALUES]
        if inside[at]
    )
