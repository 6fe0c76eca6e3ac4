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
    def segments(self) -> pl.Series:
        return pl.Series("segment", self.scorer.segments.names).gather(self.scorer.segments.assign(self.shap))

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


def score(scorer: Scorer, data: Frame) -> Scored:
    """Raises BadInput if a feature has no column, or a value has the wrong type."""
    values = read_features(scorer.schema, as_polars(data))
    return Scored(scorer, values, shap_values(scorer.schema, scorer.tables, encode(scorer.schema, values)))


def scores_of(scorer: Scorer, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
    """The scores of encoded rows, however many, without holding all their SHAP values at once."""
    pieces = np.array_split(matrix, 1 + matrix.size // 10_000_000)
    return np.concatenate([_scores(scorer.base, shap_values(scorer.schema, scorer.tables, piece)) for piece in pieces])


def _scores(base: float, shap: NDArray[np.float64]) -> NDArray[np.float64]:
    # NumPy's own exponential can differ from the one-row path's in the last digit.
    return np.fromiter(map(sigmoid, (base + shap.sum(axis=1)).tolist()), np.float64, len(shap))
