"""From an experiment's traffic to a personal policy, once people are shown to differ."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from penchant_models.arrays import Flags, Floats
from penchant_models.experiments.allocation import Group, floored
from penchant_models.experiments.policy import Axis, Policy, Term
from penchant_models.experiments.traffic import Stakes, Traffic
from penchant_models.uplift.additive import Additive, Table, fit

LEAST_VISITORS, LEAST_OUTCOMES = 200, 20
EVIDENCE = 4
"""People differ once a table's log Bayes factor passes the log of the number of facts by this much."""
CAUTION = 0.2
"""A policy's doubt, as a share of the standard error of a visitor's gain. Floors and varied visitors explore too."""
CHANGED = 4.5
"""The standard errors by which the latest visitors must contradict the model, for the earlier ones to be forgotten."""
_DESCRIBED, _REASONS, _NAMED_LEVELS = 2000, 3, 3


class Personal(NamedTuple):
    policy: Policy
    shares: list[float]
    """Each arm's mean chance among the latest visitors."""
    groups: list[Group]


def personalise(traffic: Traffic, facts: pl.DataFrame, stakes: Stakes, is_open: Sequence[bool]) -> Personal | None:
    """`facts` has a row for each visitor. None unless different visitors are shown to need different arms."""
    gains, names = traffic.gains(stakes), stakes.arms
    if len(traffic) < LEAST_VISITORS or np.count_nonzero(gains != np.median(gains)) < LEAST_OUTCOMES:
        return None
    model = fit(traffic, gains, facts)
    if first := _changed_at(traffic, model):
        return personalise(traffic[first:], facts[first:], stakes, is_open)
    if not any(table.evidence > EVIDENCE + np.log(facts.width) for table in model.tables):
        return None
    variance = sum(table.variance for table in model.tables) + len(names) / len(traffic)
    doubt = CAUTION * np.sqrt(np.mean(model.scale**2 * variance))
    base, telling = model.scale * model.base - stakes.costs, []
    for table in model.tables:
        values = model.scale * table.values
        values -= values.mean(axis=1, keepdims=True)
        base, values = base + table.shares @ values, values - table.shares @ values
        if np.sqrt(table.shares @ values**2).max() > doubt / 4:
            telling.append((table, values))
    base = np.where(is_open, base - base.mean(), -1e30)
    latest = sum((values[table.facts.bins[-_DESCRIBED:]] for table, values in telling), base[None])
    if latest.max(axis=1).mean() - latest.mean(axis=0).max() < doubt:
        return None
    terms = (Term(axis=t.facts.axis, across=t.facts.across, gains=_rounded(values)) for t, values in telling)
    policy = Policy(arms=tuple(names), base=tuple(base), terms=tuple(terms), doubt=doubt)
    odds = np.exp((latest - latest.max(axis=1, keepdims=True)) / doubt)
    shares = np.mean([floored(own, is_open) for own in odds.tolist()], axis=0).tolist()
    chosen = latest.argmax(axis=1)
    groups = [
        Group(arm=name, share=members.mean(), reasons=_reasons(telling, arm, members))
        for arm, name in enumerate(names)
        if (members := chosen == arm).any()
    ]
    return Personal(policy, shares, sorted(groups, key=lambda group: -group.share))


def _changed_at(traffic: Traffic, model: Additive) -> int:
    """The first of the latest visitors, if they contradict both the model and the earlier ones; and otherwise 0.

    They do so if an arm has done better or worse than expected, or the personal effects have been weaker.
    """
    surprises = traffic.given - traffic.chances
    personal = sum((table.values[table.facts.bins] for table in model.tables), np.zeros_like(surprises))
    directions = np.column_stack([surprises, -surprises, -(surprises * personal).sum(axis=1)])[::-1]
    misses = directions * model.left[::-1, None]
    latest = misses.cumsum(axis=0)
    variances = np.maximum((misses**2).cumsum(axis=0), (directions**2).cumsum(axis=0) * model.left.var()) + 1
    # Shrunk effects leave a little unexplained among all visitors, which is no change.
    beyond_the_earlier = latest - latest[-1] * variances / variances[-1]
    errors = (np.minimum(latest, beyond_the_earlier) / np.sqrt(variances)).max(axis=1)
    return int(len(traffic) - 1 - errors.argmax()) if errors.max() > CHANGED else 0


def _rounded(values: Floats) -> tuple[tuple[float, ...], ...]:
    digits = 4 - int(np.floor(np.log10(np.abs(values).max())))
    return tuple(map(tuple, values.round(digits).tolist()))


def _reasons(telling: Sequence[tuple[Table, Floats]], arm: int, members: Flags) -> list[str]:
    """The tables that do most to send these visitors to the arm, each as the bins that do so."""
    found = []
    for table, values in telling:
        pushes = np.bincount(table.facts.bins[-_DESCRIBED:][members], minlength=len(values)) * values[:, arm]
        found.append((pushes.sum(), table.facts, pushes))
    reasons = []
    for total, facts, pushes in sorted(found, key=lambda each: -each[0])[:_REASONS]:
        if total > max(each[0] for each in found) / 5 > 0 and facts.across:
            row, column = divmod(int(pushes.argmax()), facts.across.size)
            reasons.append(f"{_in_words(facts.axis, [row])} and {_in_words(facts.across, [column])}")
        elif total > max(each[0] for each in found) / 5 > 0:
            reasons.append(_in_words(facts.axis, _leading(facts.axis, pushes)))
    return reasons


def _leading(axis: Axis, pushes: Floats) -> list[int]:
    """The bin that pushes most, with the next levels that push too; or the two runs of ranges that push most."""
    top = int(pushes.argmax())
    if top == axis.size - 1:
        return [top]
    if axis.levels:
        return [int(each) for each in np.argsort(-pushes[:-1])[:_NAMED_LEVELS] if pushes[each] > pushes[top] / 5]
    runs = np.cumsum(pushes[:-1] <= 0)
    totals = np.bincount(runs, pushes[:-1].clip(0))
    named = [run for run in np.argsort(-totals)[:2] if totals[run] > totals.max() / 5]
    return [int(each) for each in np.flatnonzero(np.isin(runs, named) & (pushes[:-1] > 0))]


def _in_words(axis: Axis, bins: Sequence[int]) -> str:
    if bins[0] == axis.size - 1:
        return f"{axis.fact} is missing"
    if axis.levels:
        return f"{axis.fact} is {' or '.join((*axis.levels, 'a rarer value')[each] for each in bins)}"
    runs = np.split(np.array(bins), np.flatnonzero(np.diff(bins) > 1) + 1)
    return f"{axis.fact} is {', or '.join(_span(axis.cuts, run[0], run[-1]) for run in runs)}"


def _span(cuts: Sequence[float], first: int, last: int) -> str:
    low, high = cuts[first - 1] if first else None, cuts[last] if last < len(cuts) else None
    if low is not None and high == low + 1 and all(cut % 1 == 0 for cut in cuts):
        return f"{low:.0f}"
    ends = [(word, cut) for word, cut in (("at least", low), ("under", high)) if cut is not None]
    return " and ".join(f"{word} {cut:{',.0f' if abs(cut) >= 1000 else '.4g'}}" for word, cut in ends) or "known"
