"""Labelled rows with the SHAP values of any classifier."""

import numpy as np
from numpy.typing import ArrayLike

from penchant_models.audiences.labelled import Labelled
from penchant_models.errors import BadInput
from penchant_models.frames import Frame


class Explained(Labelled):
    """Rows with their SHAP values, to find segments in.

    `shap` is an array or a `shap.Explanation`, with a column for each column of `features`.

    Where it has a last axis for the two classes, as scikit-learn's forests give, the second class is the purchase.
    """

    def __init__(
        self,
        shap: ArrayLike,
        features: Frame,
        outcome: ArrayLike,
        held_out: ArrayLike,
        weights: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> None:
        super().__init__(features, outcome, held_out, weights, groups=groups)
        values = np.asarray(getattr(shap, "values", shap), np.float32)
        self.shap = values[..., 1] if values.shape[2:] == (2,) else values
        if self.shap.shape != self.features.shape:
            raise BadInput(f"The SHAP values have shape {values.shape}, the features {self.features.shape}.", "shap")
        if not np.isfinite(self.shap).all():
            raise BadInput("The SHAP values must be finite.", "shap")
