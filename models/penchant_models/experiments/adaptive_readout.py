"""The readout of an experiment whose traffic moved. Its intervals are always-valid, whether or not it has an end."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from itertools import combinations
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from penchant_models.arrays import Flags
from penchant_models.estimates import Estimate
from penchant_models.experiments.allocation import Learned
from penchant_models.experiments.config import MAX_DAYS, Monitoring
from penchant_models.experiments.readout import judged
from penchant_models.experiments.report import (
    Adapting,
    Effect,
    Look,
    MonitoredComparison,
    Period,
    Personalising,
    Readout,
    Slice,
)
from penchant_models.experiments.sample_ratio import sample_ratio
from penchant_models.experiments.traffic import Stakes, Traffic
from penchant_models.experiments.verdicts import comparison_fields, conclude
from penchant_models.experiments.weighing import Contest, Pair, earned_over

PERIODS = 60
LEAST_VISITORS = 30


@dataclass(frozen=True)
class Run:
    """An experiment as far as it has got."""

    traffic: Traffic
    stakes: Stakes
    shares: dict[str, float]
    start: datetime
    elapsed_days: float
    window_days: float
    learned: Learned | None = None
    ended: bool = False
    doubt: str | None = None
    """A reason why the traffic can bear no verdict."""
    groups: Mapping[str, NDArray[np.str_]] = field(default_factory=dict)
    """Each visitor's level in each breakdown."""

    @cached_property
    def counted(self) -> Traffic:
        """Those whose window has closed. After the end no more outcomes count, so nobody is waited for."""
        return self.traffic if self.ended else self.traffic.until(self.elapsed_days - self.window_days)

    @property
    def day(self) -> int:
        return min(max(ceil(self.elapsed_days), 1), MAX_DAYS)

    @property
    def stopped(self) -> dict[str, str]:
        return self.learned.stopped if self.learned else {}


def read(run: Run, config: Monitoring) -> Readout:
    stakes, traffic = run.stakes, run.traffic
    visitors = np.bincount(traffic.arms, minlength=len(stakes.arms)).tolist()
    ratio = sample_ratio(visitors, traffic.chances.sum(axis=0).tolist() if len(traffic) else [*run.shares.values()])
    pairs = {arm: Pair(run.counted, 0, arm) for arm in range(1, len(stakes.arms))}
    by_metric = {name: [_monitor(run, config, name, *pair) for pair in pairs.items()] for name in traffic.outcomes}
    deciding, sign = by_metric.pop(stakes.metric), int(np.sign(stakes.value))
    is_sound = ratio.status != "alarm" and not run.doubt
    if is_sound:
        is_over = run.ended or run.elapsed_days >= (config.planned_days or MAX_DAYS)
        pars = (stakes.costs[1:] - stakes.costs[0]) / stakes.value
        deciding = [judged(each, sign, is_over, par) for each, par in zip(deciding, pars.tolist(), strict=True)]
    adapting = _adapting(run, config, deciding, is_sound)
    verdict, winner, reason = (
        (None, None, run.doubt) if run.doubt else conclude(deciding, ratio, sign, preferred=adapting.leader)
    )
    return Readout(
        metric=stakes.metric,
        control=stakes.arms[0],
        visitors=dict(zip(stakes.arms, visitors, strict=True)),
        sample_ratio_p=ratio.p,
        sample_ratio=ratio,
        confidence=1 - 2 * config.tail(1),
        verdict=verdict,
        winner=winner,
        reason=reason,
        method="always_valid",
        day=run.day,
        planned_days=config.planned_days,
        comparisons=deciding,
        other_metrics=[comparison for comparisons in by_metric.values() for comparison in comparisons],
        breakdown=_breakdown(run, config, pairs),
        adapting=adapting,
    )


def _effect(contest: Contest, config: Monitoring, arms: int) -> tuple[Effect, float | None]:
    """The effect, and the bound of its interval."""
    if (found := contest.difference()) is None:
        return Effect(), None
    bound = contest.bound(config, config.tail(arms - 1))
    return found.effect(float(ndtr(-bound))), bound


def _fields(run: Run, metric: str, arm: int, contest: Contest, effect: Effect, among: Flags) -> dict[str, Any]:
    """A comparison's fields, with the real numbers of visitors in place of the weighed ones."""
    counts = np.bincount(run.counted.arms[among], minlength=arm + 1)
    fields = comparison_fields(run.stakes.arms[arm], metric, *contest, effect)
    return fields | {"visitors": int(counts[arm]), "control_visitors": int(counts[0])}


def _monitor(run: Run, config: Monitoring, metric: str, arm: int, pair: Pair) -> MonitoredComparison:
    """A day's look is of the visitors who had come by its end, with all that they have done since."""
    days, arms = np.clip(run.counted.days, 0, run.day - 1).astype(np.intp), run.counted.arms
    contests = pair.contests(metric, days, run.day)
    visitors, looks = np.bincount(days[(arms == 0) | (arms == arm)], minlength=run.day).cumsum().tolist(), []
    for day, contest in enumerate(contests):
        effect, bound = _effect(contest, config, len(run.stakes.arms))
        looks.append(Look(**vars(effect), day=day + 1, visitors=visitors[day], bound=bound))
    return MonitoredComparison(**_fields(run, metric, arm, contests[-1], looks[-1], arms >= 0), looks=looks)


def _breakdown(run: Run, config: Monitoring, pairs: Mapping[int, Pair]) -> list[Slice]:
    metric, slices = run.stakes.metric, []
    for by, everyones in run.groups.items():
        levels, members = np.unique(everyones[: len(run.counted)], return_inverse=True)
        for place, level in enumerate(levels.tolist()) if len(levels) > 1 else ():
            for arm, pair in pairs.items():
                contest = pair.contest(metric, members == place)
                effect, _ = _effect(contest, config, len(run.stakes.arms))
                slices.append(Slice(**_fields(run, metric, arm, contest, effect, members == place), by=by, level=level))
    return slices


def _adapting(run: Run, config: Monitoring, deciding: list[MonitoredComparison], is_sound: bool) -> Adapting:
    traffic, stakes = run.counted, run.stakes
    has_figures = is_sound and len(traffic) >= LEAST_VISITORS and bool(np.ptp(traffic.gains(stakes)))
    leader, is_best, gain = _leader(run, config) if has_figures else (None, False, None)
    is_open = traffic.chances > 0
    control, even = np.eye(len(stakes.arms))[0], is_open / is_open.sum(axis=1, keepdims=True)
    return Adapting(
        leader=leader,
        leader_is_best=is_best,
        leader_gain=gain,
        over_control=earned_over(traffic, stakes, control, config) if has_figures else None,
        over_even_split=earned_over(traffic, stakes, even, config) if has_figures else None,
        waiting=len(run.traffic) - len(traffic),
        shares=run.shares,
        harmful=[each.arm for each in deciding if each.verdict == "stop" and each.decided_on_day],
        stopped=run.stopped,
        periods=_periods(run),
        personalising=_personalising(run, config) if has_figures else None,
    )


def _leader(run: Run, config: Monitoring) -> tuple[str | None, bool, float | None]:
    """The open arm whose closest contest goes best; whether it surely wins them all; and its gain over the control."""
    stakes, count = run.stakes, len(run.stakes.arms)
    is_open = np.array([name not in run.stopped for name in stakes.arms])
    leads, errors, bounds = np.zeros((count, count)), np.full((count, count), np.nan), np.zeros((count, count))
    for one, other in combinations(np.flatnonzero(is_open).tolist(), 2):
        contest = Pair(run.counted, one, other).contest(stakes.metric)
        if found := contest.difference():
            lead = stakes.value * found.value - stakes.costs[other] + stakes.costs[one]
            leads[other, one], leads[one, other] = lead, -lead
            errors[other, one] = errors[one, other] = abs(stakes.value) * found.error
            bounds[other, one] = bounds[one, other] = contest.bound(config, config.tail(count - 1))
    is_measured = ~np.isnan(errors)
    if not is_measured.any():
        return None, False, None
    leader = int(
        np.where(is_measured.any(axis=1), leads.min(axis=1, where=is_measured, initial=np.inf), -np.inf).argmax()
    )
    is_best = np.count_nonzero((leads > bounds * errors)[leader]) == is_open.sum() - 1
    if not is_measured[leader, 0]:
        return stakes.arms[leader], is_best, None
    # Empirical Bayes: only so much of the lead is believed as the arms differ beyond their noise.
    spread = max(leads[is_open, 0].var(ddof=1) - np.nanmean(errors[:, 0] ** 2) / 2, 0)
    return stakes.arms[leader], is_best, leads[leader, 0] * spread / (spread + errors[leader, 0] ** 2 / 2)


def _personalising(run: Run, config: Monitoring) -> Personalising | None:
    if not run.learned or not run.learned.policy or not run.learned.personal_since:
        return None
    since = run.counted[run.counted.days > (run.learned.personal_since - run.start) / timedelta(1)]
    arms, count = run.stakes.arms, len(since)
    if count < LEAST_VISITORS or not np.ptp(since.gains(run.stakes)):
        return Personalising(visitors=count, groups=run.learned.groups)
    rivals = {name: alone for name, alone in zip(arms, np.eye(len(arms)), strict=True) if name not in run.stopped}
    over = {name: earned_over(since, run.stakes, alone, config) for name, alone in rivals.items()}
    best = min(over, key=lambda name: over[name].value)
    takings = Stakes(arms, "revenue", 1, np.zeros(len(arms)))
    has_revenue = "revenue" in since.outcomes and np.ptp(since.gains(takings))
    revenue = earned_over(since, takings, np.eye(len(arms))[0], config) if has_revenue else None
    return Personalising(
        visitors=count,
        groups=run.learned.groups,
        best_single_arm=best,
        gain=Estimate(**{end: total / count for end, total in over[best]}),
        pays=all(each.low > 0 for each in over.values()),
        revenue=revenue and Estimate(**{end: total / count for end, total in revenue}),
    )


def _periods(run: Run) -> list[Period]:
    """Equal stretches of time from the start to the latest visitor, without those in which nobody came."""
    traffic = run.traffic
    length = max(traffic.days.max(initial=0), 1e-9) / PERIODS
    places = np.clip(traffic.days / length, 0, PERIODS - 1).astype(np.intp)
    return [
        Period(
            start=run.start + timedelta(place * length),
            visitors=len(chances),
            shares=dict(zip(run.stakes.arms, chances.mean(axis=0).tolist(), strict=True)),
        )
        for place, chances in enumerate(np.split(traffic.chances, places.searchsorted(range(1, PERIODS))))
        if len(chances)
    ]
