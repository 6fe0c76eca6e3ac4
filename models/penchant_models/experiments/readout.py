"""The readout of a running test, from sums by day.

The looks are the ends of the test's days, whether or not anybody looked. The readout replays them all, so its
verdict depends on the data alone, and a verdict reached on one day stands on the next.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import ceil

from scipy.special import ndtr

from penchant_models.experiments.bounds import HIGHEST_BOUND, always_valid, obrien_fleming
from penchant_models.experiments.config import MAX_DAYS, Monitoring
from penchant_models.experiments.difference import difference
from penchant_models.experiments.moments import Cell, Moments, total
from penchant_models.experiments.report import Effect, Look, MonitoredComparison, Readout, Slice, Verdict
from penchant_models.experiments.sample_ratio import sample_ratio
from penchant_models.experiments.verdicts import comparison_fields, conclude

DIMENSIONS = ("segment", "value_bin")
NO_LEVEL = "(none)"


@dataclass(frozen=True, slots=True)
class Tally:
    arms: Sequence[str]
    """The control first."""
    weights: Sequence[float]
    """The split to expect."""
    metrics: Sequence[str]
    """The deciding one first."""
    cells: Sequence[Cell]
    elapsed_days: float
    ended: bool = False
    doubt: str | None = None
    """A reason why these sums can bear no verdict."""
    pars: Sequence[float] = ()
    """For each arm but the control, the difference that just pays its cost. Without them, 0."""


def read(tally: Tally, config: Monitoring) -> Readout:
    arms, day = range(len(tally.arms)), _last_day(tally, config)
    visitors = [int(total(_of(tally.cells, None, arm)).n) for arm in arms]
    ratio = sample_ratio(visitors, tally.weights)
    deciding, *others = ([_monitor(tally, config, metric, arm, day) for arm in arms[1:]] for metric in tally.metrics)
    sign = -1 if config.lower_is_better else 1
    if ratio.status != "alarm" and not tally.doubt:
        pars = tally.pars or [0] * len(deciding)
        deciding = [judged(each, sign, _is_over(tally, config), par) for each, par in zip(deciding, pars, strict=True)]
    verdict, winner, reason = (None, None, tally.doubt) if tally.doubt else conclude(deciding, ratio, sign)
    return Readout(
        metric=tally.metrics[0],
        control=tally.arms[0],
        visitors=dict(zip(tally.arms, visitors, strict=True)),
        sample_ratio_p=ratio.p,
        sample_ratio=ratio,
        confidence=1 - 2 * config.tail(1),
        verdict=verdict,
        winner=winner,
        reason=reason,
        method="always_valid" if config.planned_days is None else "sequential",
        day=day,
        planned_days=config.planned_days,
        comparisons=deciding,
        other_metrics=[comparison for comparisons in others for comparison in comparisons],
        breakdown=_breakdown(tally, deciding, day),
    )


def _last_day(tally: Tally, config: Monitoring) -> int:
    """A planned test's bounds hold at the ends of days, so after its first it leaves out the day in progress."""
    if config.planned_days is None:
        return min(int(tally.elapsed_days) + 1 if not tally.ended else max(ceil(tally.elapsed_days), 1), MAX_DAYS)
    days = ceil(tally.elapsed_days) if tally.ended else int(tally.elapsed_days)
    return min(max(days, 1), config.planned_days)


def _is_over(tally: Tally, config: Monitoring) -> bool:
    return tally.ended or tally.elapsed_days >= (config.planned_days or MAX_DAYS)


def _of(cells: Iterable[Cell], metric: str | None, arm: int) -> Iterable[Moments]:
    return (cell.moments for cell in cells if cell.arm == arm and cell.metric in (None, metric))


def _cumulative(tally: Tally, metric: str, arm: int, days: int) -> list[Moments]:
    by_day = defaultdict(list)
    for cell in tally.cells:
        by_day[cell.day].append(cell)
    added = (total(_of(by_day[day], metric, arm)) for day in range(1, days + 1))
    return list(accumulate(added, lambda before, more: total((before, more))))


def _monitor(tally: Tally, config: Monitoring, metric: str, arm: int, days: int) -> MonitoredComparison:
    pairs = list(zip(_cumulative(tally, metric, 0, days), _cumulative(tally, metric, arm, days), strict=True))
    pooled = {day: total(pair) for day, pair in enumerate(pairs, 1)}
    found = {day: estimate for day, pair in enumerate(pairs, 1) if (estimate := difference(*pair))}
    bounds = _bounds(tally, config, {day: pooled[day] for day in found})
    looks = []
    for day, both in pooled.items():
        effect = found[day].effect(float(ndtr(-bounds[day]))) if day in found else Effect()
        looks.append(Look(**vars(effect), day=day, visitors=int(both.n), bound=bounds.get(day)))
    return MonitoredComparison(**comparison_fields(tally.arms[arm], metric, *pairs[-1], looks[-1]), looks=looks)


def _bounds(tally: Tally, config: Monitoring, pooled: dict[int, Moments]) -> dict[int, float]:
    """The bound of each day that had enough data. The other days spend no error."""
    tail, information = config.tail(len(tally.arms) - 1), _information(pooled)
    if config.planned_days is None:
        expected = config.expected_visitors * (tally.weights[0] + max(tally.weights[1:])) / sum(tally.weights)
        bounds = always_valid([known / expected for known in information], tail)
    elif tally.elapsed_days < 1:
        bounds = [HIGHEST_BOUND] * len(pooled)
    else:
        bounds = obrien_fleming([day / config.planned_days for day in pooled], information, tail)
    return dict(zip(pooled, bounds, strict=True))


def _information(pooled: dict[int, Moments]) -> list[float]:
    """How much is known at each look, in visitors as they were at the first.

    A count of visitors would stand still while those already enrolled return and buy, and a statistic that moves
    while its clock does not is given extra chances. So the clock follows the variance of the total, which also
    covers a rise in traffic, and it never runs slower than the calendar.
    """
    information: list[float] = []
    last_day, last = 0, Moments()
    for day, both in pooled.items():
        information.append(information[-1] * max(both.squares / last.squares, day / last_day) if last_day else both.n)
        last_day, last = day, both
    return information


def judged(comparison: MonitoredComparison, sign: int, over: bool, par: float = 0) -> MonitoredComparison:
    """The first crossing decides. Only a crossing the other way can undo it. `par` just pays the arm's cost."""
    verdict: Verdict = "not enough data" if comparison.difference is None else "stop" if over else "keep going"
    decided_on = None
    for look in comparison.looks:
        if look.low is not None and look.high is not None and not look.low <= par <= look.high:
            crossed: Verdict = "ship" if sign * (look.low - par) > 0 else "stop"
            if decided_on is None or crossed != verdict:
                verdict, decided_on = crossed, look.day
    return comparison.model_copy(update={"verdict": verdict, "decided_on_day": decided_on})


def _breakdown(tally: Tally, deciding: Sequence[MonitoredComparison], day: int) -> list[Slice]:
    """The deciding metric by what was known of each visitor at first exposure, under the whole test's bound."""
    metric, slices = tally.metrics[0], []
    for by in DIMENSIONS:
        levels = defaultdict(list)
        for cell in tally.cells:
            if cell.day <= day:
                levels[getattr(cell, by) or NO_LEVEL].append(cell)
        for level in sorted(levels) if len(levels) > 1 else ():
            control = total(_of(levels[level], metric, 0))
            for arm, comparison in enumerate(deciding, 1):
                treated, bound = total(_of(levels[level], metric, arm)), comparison.looks[-1].bound
                estimate = difference(control, treated)
                effect = estimate.effect(float(ndtr(-bound))) if estimate and bound else Effect()
                fields = comparison_fields(comparison.arm, metric, control, treated, effect)
                slices.append(Slice(**fields, by=by, level=level))
    return slices
