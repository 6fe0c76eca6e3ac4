"""What a model must show before it may go live."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from penchant_models.errors import NoSignal, Option
from penchant_models.estimates import Estimate
from penchant_models.propensity.boosting import as_dmatrix, load_booster
from penchant_models.propensity.kernel import shap_values
from penchant_models.propensity.report import Quality
from penchant_models.propensity.scorer import Scorer

CHECKED_ROWS = 250


def require_signal(gain: Estimate, quality: Quality, leaks: Sequence[str]) -> None:
    """Noise beats the base rate by a hair about a third of the time, so the whole interval must be above zero."""
    if gain.low <= 0:
        advice = "".join(
            f" {column} was left out for giving the outcome away: "
            f"if it is known beforehand, pass {Option('keep', column)}."
            for column in leaks
        )
        raise NoSignal(
            "No signal: on held-out rows the model does not clearly beat the base rate. "
            f"Its AUC is {quality.auc.value:.3f} ({quality.auc.low:.3f} to {quality.auc.high:.3f}), and its gain in "
            f"log loss is {gain.value:.4f} ({gain.low:.4f} to {gain.high:.4f}). More rows or other columns may help."
            + advice
        )


def shap_error(scorer: Scorer, matrix: NDArray[np.float32]) -> float:
    """The largest gap between the tables and the shap package, on these rows and on copies as sparse as a page's."""
    import shap  # It takes over a second, which a training that stops early need not wait for.

    schema, rng, sparse = scorer.schema, np.random.default_rng(0), matrix.copy()
    sparse[rng.random(sparse.shape) < 0.3] = np.nan
    for place, feature in enumerate(schema.features):
        if feature.kind == "category":
            sparse[rng.random(len(sparse)) < 0.1, place] = len(feature.levels)
    rows = np.concatenate([matrix, sparse])
    explainer = shap.TreeExplainer(load_booster(scorer))
    expected = explainer.shap_values(as_dmatrix(schema, rows), check_additivity=False)
    gaps = np.abs(shap_values(schema, scorer.tables, rows) - expected)
    return float(np.max([gaps.max(), abs(scorer.base - explainer.expected_value)]))
