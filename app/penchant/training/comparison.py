"""How a new version did beside the live one, and whether that is clearly worse or surely no worse."""

from dataclasses import dataclass
from math import hypot
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from penchant_models.errors import NoSignal
from penchant_models.estimates import Estimate
from penchant_models.summary import Figure, estimated

TOLERATED_LOSS = 0.01
TOLERATED_FALL = 0.05
"""For figures from different rows, which also differ because the rows do. A share of the lead over guessing."""
LEAST_DRAWS = 100


@dataclass(frozen=True)
class Comparison:
    """Both versions, measured on the same rows. The new one has not learned from them."""

    metric: str
    rows: str
    """Words for the rows, such as "1,200 held-out rows"."""
    live: float
    """The live version's figure."""
    gain: Estimate
    """The amount by which the new version's figure is better."""
    favours_live: bool = False
    """Whether the live version may have learned from the rows, so that only a result against it can be trusted."""

    @classmethod
    def of(cls, metric: str, rows: str, live: NDArray[Any], gains: NDArray[Any], groups: NDArray[Any]) -> Self:
        """Makes a comparison from a figure for each row. Rows of one group count as one draw."""
        draws = len(np.unique(groups))
        require_enough(draws, rows)
        return cls(metric, f"{draws:,} {rows}", live.mean(), Estimate.of(gains, groups, -np.inf, np.inf))

    @property
    def is_no_worse(self) -> bool:
        return self.gain.low > -TOLERATED_LOSS * self.live

    @property
    def is_clearly_worse(self) -> bool:
        return self.gain.high < -TOLERATED_LOSS * self.live

    def describe(self, rival: str) -> str:
        seen = f"{rival} may have seen" if self.favours_live else "neither has seen"
        if self.is_clearly_worse:
            loss = f"{-self.gain.value:.3g} ({-self.gain.high:.3g} to {-self.gain.low:.3g})"
            return (
                f"It is clearly worse than {rival}. On {self.rows} that {seen}, its {self.metric} is worse than "
                f"that version's {self.live:.3g} by {loss}."
            )
        finding = f"{'rules' if self.is_no_worse else 'does not rule'} out being {TOLERATED_LOSS:.0%} worse"
        return (
            f"On {self.rows} that {seen}, its gain in {self.metric} over {rival}'s {self.live:.3g} is "
            f"{estimated(self.gain, '+.3g')}, which {finding}."
        )


def require_enough(count: int, rows: str) -> None:
    if count < LEAST_DRAWS:
        raise NoSignal(f"There are {count:,} {rows} that it has not seen, and {LEAST_DRAWS} are needed.")


def has_clearly_fallen(new: Figure, live: Figure) -> bool:
    """Whether a version's own figure is below another's beyond chance, by Newcombe's (1998) interval."""
    now, then = new.estimate, live.estimate
    at_best = now.value - then.value + hypot(now.high - now.value, then.value - then.low)
    return new.name == live.name and at_best < -TOLERATED_FALL * (then.value - live.of_guessing)
