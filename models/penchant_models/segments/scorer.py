"""The segment of a row: the one whose centre is nearest to its SHAP values."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from penchant_models.config import Strict
from penchant_models.saved import Saved

Floats = NDArray[np.floating[Any]]


class _Manifest(Strict):
    names: tuple[str, ...]


class SegmentScorer:
    """`centres` has a row for each of `names` and a column for each feature."""

    def __init__(self, names: Sequence[str], centres: ArrayLike) -> None:
        self.names = tuple(names)
        self.centres = np.array(centres, np.float32)
        # |x − c|² = |x|² − 2 (x·c − |c|²/2), and |x|² is the same for every centre.
        self._axes = self.centres.T.astype(np.float64)
        self._half_squares = (self._axes**2).sum(axis=0) / 2

    def assign(self, shap: Floats) -> NDArray[np.intp]:
        """Each row's place in `names`, from SHAP values of shape (rows, features)."""
        places: NDArray[np.intp] = (shap.dot(self._axes) - self._half_squares).argmax(-1)
        return places

    def name_of(self, shap: Floats) -> str:
        """The segment of one row."""
        return self.names[int(self.assign(shap))]

    def save(self) -> Saved:
        return Saved(_Manifest(names=self.names).model_dump_json(), {"centres": self.centres})

    @classmethod
    def load(cls, saved: Saved) -> Self:
        return cls(_Manifest.model_validate_json(saved.manifest).names, saved.arrays["centres"])
