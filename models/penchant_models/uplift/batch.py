"""Effects, best arms and segments for a whole frame. Each row gets the answer that `Scorer.explain` gives it alone."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from penchant_models.arrays import Floats
from penchant_models.frames import Frame, as_polars
from penchant_models.propensity.batch import segments_of
from penchant_models.propensity.columns import encode, read_features
from penchant_models.propensity.kernel import shap_values
from penchant_models.uplift.evidence import best_arms
from penchant_models.uplift.scorer import Scorer


@dataclass(frozen=True, slots=True)
class Scored:
    """The rows of a frame, as an uplift model sees them."""

    scorer: Scorer
    values: pl.DataFrame
    """The normalised features."""
    shaps: list[Floats]
    """For each arm, (rows, features), in that arm's `unit`."""

    @property
    def effects(self) -> Floats:
        """(rows, arms) In the metric's unit, for each arm but the control."""
        arms = zip(self.scorer.manifest.arms, self.shaps, strict=True)
        return np.column_stack([arm.base + arm.unit * shap.sum(axis=1) for arm, shap in arms])

    @property
    def gains(self) -> Floats:
        """(rows, arms) In money, after costs."""
        manifest = self.scorer.manifest
        return manifest.value * self.effects - [arm.cost for arm in manifest.arms]

    def to_frame(self, explain: bool = False) -> pl.DataFrame:
        """`best_arm`, `effect_<arm>` and `segment`; explained, also `shap_<arm>_<feature>` for each arm and feature."""
        manifest, segments = self.scorer.manifest, self.scorer.segments
        arms = [arm.name for arm in manifest.arms]
        columns = {
            "best_arm": pl.Series([manifest.only_arm or arm for arm in (manifest.control, *arms)]).gather(
                best_arms(self.gains)
            )
        }
        columns |= {f"effect_{arm}": pl.Series(own) for arm, own in zip(arms, self.effects.T, strict=True)}
        columns["segment"] = segments_of(segments, np.hstack(self.shaps), for_each_arm(self.values, len(arms)))
        for arm, shap in zip(manifest.arms, self.shaps, strict=True) if explain else ():
            named = zip(self.scorer.features, arm.unit * shap.T, strict=True)
            columns |= {f"shap_{arm.name}_{feature}": pl.Series(own) for feature, own in named}
        return pl.DataFrame(columns)


def for_each_arm(features: pl.DataFrame, arms: int) -> pl.DataFrame:
    """The features once for each arm, as they stand beside all the arms' SHAP values."""
    return pl.DataFrame({str(place): column for place, column in enumerate(features.get_columns() * arms)})


def score(scorer: Scorer, data: Frame) -> Scored:
    """Raises BadInput if a feature has no column, or a value has the wrong type."""
    values = read_features(scorer.schema, as_polars(data))
    matrix = encode(scorer.schema, values)
    return Scored(scorer, values, [shap_values(scorer.schema, tables, matrix) for tables in scorer.tables])
