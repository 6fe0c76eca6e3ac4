"""What a test says of any policy, row by row. It is kept with a model, for rules that are asked for later."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from penchant_models.arrays import Floats
from penchant_models.estimates import Z_95, Estimate, mean_and_error

PER = 1000
"""Money is stated for this many visitors."""
_GAINS = "measured", "blind", "predicted"


@dataclass(frozen=True, slots=True)
class Evidence:
    """Gains are in money, after costs and over the control. Each has a column for each of `arms`."""

    arms: tuple[str, ...]
    """All but the control."""
    features: pl.DataFrame
    folds: NDArray[np.intp]
    groups: NDArray[np.intp]
    measured: Floats
    """Noisy, but their mean over any rows that were picked blind is what the arm gains among those rows."""
    blind: Floats
    """As predicted by a model that did not see the row's fold."""
    predicted: Floats
    """As predicted by the model that is served."""

    def mean(self, values: Floats, among: NDArray[np.bool_] | None = None, z: float = Z_95) -> Estimate:
        """The mean of a figure for each row. Rows of one group count as one draw."""
        values, groups = (values, self.groups) if among is None else (values[among], self.groups[among])
        if not len(values):
            return Estimate(value=0, low=0, high=0)
        mean, error = mean_and_error(values, groups)
        return Estimate(value=mean, low=mean - z * error, high=mean + z * error)

    def gains_of(self, choices: NDArray[np.intp]) -> Floats:
        """Each row's measured gain under a policy that gives it the arm `choices`, counted from the control as 0."""
        return np.asarray(self.measured[np.arange(len(choices)), choices - 1] * (choices > 0))

    def to_frame(self) -> pl.DataFrame:
        gains = {name: pl.DataFrame(getattr(self, name), self.arms, orient="row").to_struct() for name in _GAINS}
        return pl.DataFrame({"features": self.features.to_struct(), "fold": self.folds, "group": self.groups, **gains})

    @classmethod
    def of(cls, frame: pl.DataFrame) -> Self:
        gains = (frame[name].struct.unnest().to_numpy() for name in _GAINS)
        arms, features = tuple(frame["measured"].struct.fields), frame["features"].struct.unnest()
        return cls(arms, features, frame["fold"].to_numpy(), frame["group"].to_numpy(), *gains)


def best_arms(gains: Floats) -> NDArray[np.intp]:
    """For each row the arm that gains most, counted from the control as 0."""
    return np.where(gains.max(axis=1) > 0, gains.argmax(axis=1) + 1, 0)
