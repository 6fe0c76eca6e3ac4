"""The one rule for going live unattended: rows that neither version has seen must rule out that it is 1% worse."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from penchant.domain.versions import Gate
from penchant_models.errors import BadInput, NoSignal
from penchant_models.estimates import Estimate
from penchant_models.summary import estimated

TOLERATED_LOSS = 0.01
LEAST_DRAWS = 100


@dataclass(frozen=True)
class Contest:
    """What a kind's `contest` function finds. That raises NoSignal, with the reason, if there are no such rows."""

    metric: str
    rows: str
    """Words for them, such as "1,200 held-out rows"."""
    live: float
    """The live version's figure."""
    gain: Estimate
    """By how much the new version's figure is better."""

    @classmethod
    def of(cls, metric: str, rows: str, live: NDArray[Any], gains: NDArray[Any], groups: NDArray[Any]) -> Self:
        """From a figure for each row. Rows of one group count as one draw."""
        require_enough(len(np.unique(groups)), rows)
        return cls(
            metric, f"{len(np.unique(groups)):,} {rows}", live.mean(), Estimate.of(gains, groups, -np.inf, np.inf)
        )


def require_enough(count: int, rows: str) -> None:
    if count < LEAST_DRAWS:
        raise NoSignal(f"There are {count:,} {rows} that it has not seen, and {LEAST_DRAWS} are needed.")


def judge(contest: Callable[[], Contest], rival: str) -> Gate:
    try:
        return verdict(contest(), rival)
    except (NoSignal, BadInput) as error:
        return Gate(passed=False, reason=f"It cannot be compared with {rival}. {error.message}")


def verdict(contest: Contest, rival: str) -> Gate:
    gain, passed = contest.gain, contest.gain.low > -TOLERATED_LOSS * contest.live
    figure = estimated(gain, "+.3g")
    reason = (
        f"On {contest.rows} that neither has seen, its gain in {contest.metric} over {rival}'s {contest.live:.3g} is "
        f"{figure}, which {'rules' if passed else 'does not rule'} out being {TOLERATED_LOSS:.0%} worse."
    )
    return Gate(passed=passed, reason=reason)
