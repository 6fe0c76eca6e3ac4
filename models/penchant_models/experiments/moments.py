"""The sums from which every statistic of a test follows. They add up, so SQL can make them a day at a time."""

from collections.abc import Iterable
from typing import NamedTuple


class Moments(NamedTuple):
    """Sums over randomised units of an outcome y and a covariate x, which may be missing."""

    n: float = 0
    nonzero: float = 0
    """Units whose outcome is not zero."""
    y: float = 0
    yy: float = 0
    known: float = 0
    """Units that have a covariate. The remaining sums are over these."""
    x: float = 0
    xx: float = 0
    xy: float = 0
    y_known: float = 0

    @property
    def mean(self) -> float | None:
        return self.y / self.n if self.n else None

    @property
    def squares(self) -> float:
        """The sum of squared deviations from the mean."""
        return max(self.yy - self.y**2 / self.n, 0) if self.n else 0

    @property
    def is_flag(self) -> bool:
        return self.y == self.yy == self.nonzero


class Cell(NamedTuple):
    """What one day added to the sums of some visitors of one arm."""

    metric: str | None
    """None for the sums that all metrics share: the visitors first exposed on this day, and their covariates."""
    arm: int
    day: int
    """From 1."""
    moments: Moments
    segment: str | None = None
    value_bin: str | None = None


def total(parts: Iterable[Moments]) -> Moments:
    return Moments(*map(sum, zip(*parts, strict=True)))
