"""The visitors of an experiment whose chances moved, one by one, and what their outcomes and arms are worth."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from penchant_models.arrays import Flags, Floats

RECENT = 1000


class Stakes(NamedTuple):
    """What an experiment tries to earn."""

    arms: list[str]
    """The control first."""
    metric: str
    value: float
    """The worth of one unit of the metric. Negative if less is better."""
    costs: Floats
    """(arms) For each visitor."""


@dataclass(frozen=True)
class Traffic:
    """Visitors in the order of their first exposure. Arm 0 is the control."""

    arms: NDArray[np.intp]
    chances: Floats
    """(visitors, arms) As journalled at first exposure."""
    days: Floats
    """From the start of the experiment to the exposure."""
    outcomes: Mapping[str, Floats]
    """Each metric's total since."""
    covariate: Floats | None = None
    """NaN where it is missing."""

    def __len__(self) -> int:
        return len(self.arms)

    def __getitem__(self, rows: slice | Flags) -> "Traffic":
        outcomes = {metric: totals[rows] for metric, totals in self.outcomes.items()}
        covariate = None if self.covariate is None else self.covariate[rows]
        return Traffic(self.arms[rows], self.chances[rows], self.days[rows], outcomes, covariate)

    @cached_property
    def given(self) -> Flags:
        """(visitors, arms) True for the arm that each got."""
        return np.asarray(self.arms[:, None] == np.arange(self.chances.shape[1]))

    @cached_property
    def rarity(self) -> Floats:
        """(visitors, arms) One over the chance, and 0 for an arm that had been stopped."""
        return np.asarray(np.divide(1, self.chances, out=np.zeros_like(self.chances), where=self.chances > 0))

    def gains(self, stakes: Stakes) -> Floats:
        """What each visitor's outcome is worth, before costs."""
        return stakes.value * self.outcomes[stakes.metric]

    def until(self, day: float) -> "Traffic":
        return self[: int(self.days.searchsorted(day, "right"))]

    def periods(self, most: int, least_visitors: int) -> NDArray[np.intp]:
        """Each visitor's period. All hold equally many."""
        return np.arange(len(self)) * min(most, max(len(self) // least_visitors, 1)) // len(self)


def recent_mean(values: Floats, first: float) -> Floats:
    """For each visitor the mean of the `RECENT` before them, which their own arm and facts cannot have changed."""
    sums, ends = np.append(0, np.append(first, values).cumsum()), np.arange(1, len(values) + 1)
    starts = np.maximum(ends - RECENT, 0)
    return np.asarray((sums[ends] - sums[starts]) / (ends - starts))
