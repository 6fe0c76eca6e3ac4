"""Rows with known outcomes, some of them held out to measure what is learned from the others."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from penchant_models.arrays import Flags, Floats
from penchant_models.errors import BadInput
from penchant_models.frames import Frame, as_polars
from penchant_models.values import fold


class Outcomes(NamedTuple):
    bought: Flags
    weights: Floats
    groups: NDArray[np.intp]

    def among(self, rows: Flags) -> "Outcomes":
        return Outcomes(self.bought[rows], self.weights[rows], self.groups[rows])


class Labelled:
    """Rows with known outcomes, to search and measure audiences on.

    `features` has numbers, flags (Boolean) and categories (text); the rest have one value for each of its rows.

    `held_out` marks the rows that took no part in fitting the classifier, and `scores` are its probabilities. Rows
    with the same value in `groups`, such as one customer's, are not independent, which widens intervals.
    """

    def __init__(
        self,
        features: Frame,
        outcome: ArrayLike,
        held_out: ArrayLike,
        weights: ArrayLike | None = None,
        scores: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> None:
        self.features = as_polars(features)
        self.outcome = self._flags("outcome", outcome)
        self.held_out = self._flags("held_out", held_out)
        self.weights = np.ones(len(self.features)) if weights is None else self._numbers("weights", weights)
        self.scores = None if scores is None else self._numbers("scores", scores)
        self.groups = np.arange(len(self.features))
        if groups is not None:
            self.groups = self._numbers("groups", np.unique(np.asarray(groups), return_inverse=True)[1]).astype(np.intp)
        if (self.weights < 0).any():
            raise BadInput("Weights cannot be negative.", "weights")
        if not (self.weights[self.held_out].any() and self.weights[~self.held_out].any()):
            raise BadInput("Some rows must be held out, and some not.", "held_out")

    @property
    def tested(self) -> Outcomes:
        """The outcomes of the held-out rows."""
        return Outcomes(self.outcome, self.weights, self.groups).among(self.held_out)

    def training_sample(self, most: int, rng: np.random.Generator) -> NDArray[np.intp]:
        """The places of at most `most` rows that are not held out, in order."""
        rows = np.flatnonzero(~self.held_out & (self.weights > 0))
        return rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))

    def features_without(self, names: Iterable[str]) -> list[str]:
        """The features other than `names`, whose case and outer spaces do not matter."""
        features = self.features.columns
        unwanted = {fold(name): name for name in names}
        if unknown := [name for folded, name in unwanted.items() if folded not in map(fold, features)]:
            raise BadInput(f"There is no feature {unknown[0]!r}. The features are: {', '.join(features)}.", "without")
        return [feature for feature in features if fold(feature) not in unwanted]

    def _numbers(self, name: str, values: ArrayLike) -> Floats:
        array: NDArray[Any] = np.asarray(values)
        if array.shape != (len(self.features),):
            raise BadInput(f"{name} has shape {array.shape}, but there are {len(self.features):,} rows.", name)
        if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
            raise BadInput(f"{name} must hold only finite numbers or flags.", name)
        return array.astype(np.float64)

    def _flags(self, name: str, values: ArrayLike) -> Flags:
        numbers = self._numbers(name, values)
        if ((numbers != 0) & (numbers != 1)).any():
            raise BadInput(f"{name} must hold only true and false, or 1 and 0.", name)
        return numbers.astype(bool)
