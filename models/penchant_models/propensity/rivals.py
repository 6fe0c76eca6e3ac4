"""The simpler ways of scoring that a model is shown beside."""

import warnings

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from penchant_models.propensity.boosting import Rows
from penchant_models.propensity.features import Feature, Schema


def logistic_scores(schema: Schema, learning: Rows, matrix: NDArray[np.float32]) -> NDArray[np.float64]:
    """The scores that a logistic regression fitted to `learning` gives the rows of `matrix`."""
    known = len(learning.matrix)
    columns = np.concatenate([learning.matrix, matrix]).T
    terms = [_terms(feature, column, known) for feature, column in zip(schema.features, columns, strict=True)]
    design = sparse.hstack(terms, format="csr")
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegression(max_iter=200).fit(
            design[:known], learning.bought, learning.weights / learning.weights.mean()
        )
    return np.asarray(model.predict_proba(design[known:])[:, 1], np.float64)


def _terms(feature: Feature, column: NDArray[np.float32], known: int) -> sparse.csr_array:
    """A flag for each level; or the number, standardised by the first `known` rows, and a flag for missing."""
    missing = np.isnan(column)
    if feature.kind == "category":
        codes = np.where(missing, len(feature.levels) + 1, column).astype(np.intp)
        return sparse.eye_array(len(feature.levels) + 2, format="csr")[codes]
    seen = column[:known][~missing[:known]].astype(np.float64)
    if not len(seen):
        return sparse.csr_array(missing[:, None], dtype=np.float64)
    low, high = np.quantile(seen, [0.001, 0.999])
    seen = seen.clip(low, high)
    standard = np.where(missing, 0, (column.clip(low, high) - seen.mean()) / (seen.std() or 1))
    return sparse.csr_array(np.column_stack([standard, missing]))
