"""One update of an experiment's allocation and guardrail, from its own traffic."""

from datetime import datetime
from typing import NamedTuple

import polars as pl

from penchant_models.experiments.adaptive_readout import Run
from penchant_models.experiments.allocation import Learned, floored
from penchant_models.experiments.config import Monitoring
from penchant_models.experiments.thompson import chances_of_being_best
from penchant_models.experiments.weighing import Pair
from penchant_models.uplift.personal import personalise


class Guard(NamedTuple):
    metric: str
    harm: int
    """1 if a rise is harmful, and −1 if a fall is."""


def learn(
    run: Run,
    config: Monitoring,
    now: datetime,
    guard: Guard | None = None,
    facts: pl.DataFrame | None = None,
    *,
    adapt: bool = True,
) -> Learned:
    """With the `facts` of the latest visitors who count, the allocation may be personal.

    Without `adapt`, only the guardrail is checked. Traffic that is in doubt teaches nothing.
    """
    if run.doubt:
        return (run.learned or Learned(at=now, visitors=0, shares=run.shares)).model_copy(update={"at": now})
    stakes, taught = run.stakes, run.counted
    stopped = (_tripped(run, config, guard) if guard else {}) | run.stopped
    is_open = [arm not in stopped for arm in stakes.arms]
    personal = None if facts is None else personalise(taught[len(taught) - len(facts) :], facts, stakes, is_open)
    if personal:
        shares = personal.shares
    elif adapt and (odds := chances_of_being_best(taught, stakes, is_open)):
        shares = floored(odds, is_open)
    else:
        shares = floored([*run.shares.values()], is_open, least=0)
    since = run.learned.personal_since if run.learned else None
    return Learned(
        at=now,
        visitors=len(taught),
        shares=dict(zip(stakes.arms, shares, strict=True)),
        policy=personal.policy if personal else None,
        personal_since=since or (now if personal else None),
        groups=personal.groups if personal else [],
        stopped=stopped,
    )


def _tripped(run: Run, config: Monitoring, guard: Guard) -> dict[str, str]:
    """The arms that are shown to do worse than the control on the guardrail. It waits for no window."""
    arms, tripped = run.stakes.arms, {}
    for arm in range(1, len(arms)):
        contest = Pair(run.traffic, 0, arm).contest(guard.metric)
        found = contest.difference()
        if found and guard.harm * found.value > found.error * contest.bound(config, config.alpha / 2 / (len(arms) - 1)):
            tripped[arms[arm]] = (
                f"The guardrail stopped {arms[arm]}: {guard.metric} came to {found.arm.mean:.3g} a visitor, "
                f"against the control's {found.control.mean:.3g}."
            )
    return tripped
