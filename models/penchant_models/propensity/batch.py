"""Scores, segments and SHAP values for a whole frame. Each row gets the answer that `Scorer.explain` gives it alone."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from penchant_models.frames import Frame, as_polars
from penchant_models.propensity.columns import encode, read_features
from penchant_models.propensity.kernel import shap_values
from penchant_models.propensity.scorer import Scorer, sigmoid
from penchant_models.segments.scorer import SegmentScorer

if TYPE_CHECKING:
    from shap import Explanation


@dataclass(frozen=True, slots=True)
class Scored:
    scorer: Scorer
    values: pl.DataFrame
    """The normalised features."""
    shap: NDArray[np.float64]
    """(rows, features) In log-odds."""

    @property
    def scores(self) -> NDArray[np.float64]:
        return _scores(self.scorer.base, self.shap)

    @property
    def nearest(self) -> NDArray[np.intp]:
        """The place of the segment that is nearest to each row, however little is known of it."""
        return self.scorer.segments.assign(self.shap, self.values.get_columns())

    @property
    def segments(self) -> pl.Series:
        """Gives each row's segment, or null where features that would decide it are missing."""
        return segments_of(self.scorer.segments, self.shap, self.values)

    def among(self, rows: NDArray[np.bool_]) -> "Scored":
        return Scored(self.scorer, self.values.filter(rows), self.shap[rows])

    def to_frame(self, explain: bool = False) -> pl.DataFrame:
        """`score` and `segment`; explained, also `shap_base` and a `shap_<feature>` for each feature."""
        columns = [pl.Series("score", self.scores), self.segments]
        if explain:
            columns.append(pl.Series("shap_base", np.full(len(self.shap), self.scorer.base)))
            for name, contributions in zip(self.scorer.features, self.shap.T, strict=True):
                columns.append(pl.Series("shap_base_" if name == "base" else f"shap_{name}", contributions))
        return pl.DataFrame(columns)

    def to_explanation(self) -> "Explanation":
        """What the shap package's plots take. They place a category by its code, and label it with its level."""
        from shap import Explanation

        return Explanation(
            values=self.shap,
            base_values=np.full(len(self.shap), self.scorer.base),
            data=encode(self.scorer.schema, self.values).astype(np.float64),
            display_data=np.array(self.values.fill_null(np.nan).fill_null("(missing)").rows(), dtype=object),
            feature_names=list(self.scorer.features),
        )


def segments_of(segments: SegmentScorer, shap: NDArray[np.float64], values: pl.DataFrame) -> pl.Series:
    """Each row's segment. Rows that lack the same important features are decided together."""
    places, important = segments.assign(shap, values.get_columns()), np.array(segments.needs.important)
    blanks = values[:, important.tolist()].select(pl.all().is_null())
    if blanks.select(pl.any_horizontal(pl.all()).any()).item():
        alike = blanks.select(blank=pl.struct(pl.all()), rows=pl.int_range(pl.len())).group_by("blank").agg("rows")
        for blank, rows in zip(alike["blank"].struct.unnest().to_numpy(), alike["rows"], strict=True):
            at, lacking = rows.to_numpy(), tuple(important[blank].tolist())
            places[at] = segments.decide(shap[at], values[at].get_columns(), lacking)
    return pl.Series("segment", [*segments.names, None]).gather(places)


def score(scorer: Scorer, data: Frame) -> Scored:
    """Raises BadInput if a feature has no column, or a value has the wrong type."""
    values = read_features(scorer.schema, as_polars(data))
    return Scored(scorer, values, shap_values(scorer.schema, scorer.tables, encode(scorer.schema, values)))


def _scores(base: float, shap: NDArray[np.float64]) -> NDArray[np.float64]:
    # NumPy's own exponential can differ from the one-row path's in the last digit.
    return np.fromiter(map(sigmoid, (base + shap.sum(axis=1)).tolist()), np.float64, len(shap))
