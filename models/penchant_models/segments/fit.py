"""From SHAP values to named segments, each with a rule and held-out figures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from penchant_models.arrays import Flags, Floats
from penchant_models.audiences.bins import Bins
from penchant_models.audiences.climb import Climber
from penchant_models.audiences.intervals import measure_group, share_of
from penchant_models.audiences.kernels import Goal
from penchant_models.audiences.rule import Rule
from penchant_models.audiences.selection import select
from penchant_models.config import Progress, silent
from penchant_models.errors import BadInput
from penchant_models.segments.clustering import cluster
from penchant_models.segments.config import SegmentsConfig
from penchant_models.segments.explained import Explained
from penchant_models.segments.naming import fresh_name, inherited_names
from penchant_models.segments.profiles import Profiler
from penchant_models.segments.report import FeatureProfile, Segment, SegmentsReport
from penchant_models.segments.scorer import SegmentScorer

MAX_ROWS = 30_000
RULE_CLAUSES, RULE_CONDITIONS, RULE_RESTARTS = 2, 3, 4
RULE_GOAL = Goal(price=0.4, condition_cost=0.015)
"""Rows are worth taking in when 40% of them are members, which is best for an F1 of 0.8 (Lipton et al. 2014)."""


@dataclass(frozen=True, slots=True)
class Segments:
    scorer: SegmentScorer
    report: SegmentsReport


def fit(
    data: Explained,
    config: SegmentsConfig = SegmentsConfig(),  # noqa: B008 (immutable)
    progress: Progress = silent,
    *,
    previous: Sequence[str | None] | None = None,
) -> Segments:
    """Clusters and rules come from at most MAX_ROWS rows that are not held out; every rate from those that are.

    `previous` is an earlier version's segment for each row. Segments that hold the same people keep those names.
    """
    if previous is not None and len(previous) != len(data.shap):
        raise BadInput(f"There are {len(previous):,} previous segments for {len(data.shap):,} rows.", "previous")
    testable = data.features_without(config.without)
    rng = np.random.default_rng(config.seed)
    rows = data.training_sample(MAX_ROWS, rng)
    features, weights = data.features[rows], data.weights[rows] / data.weights[rows].sum()

    progress("Finding segments")
    clustering = cluster(data.shap[rows], weights, config.segments, rng)
    centres = clustering.centres
    labels = SegmentScorer([""] * len(centres), centres).assign(data.shap)
    members = [labels[rows] == label for label in range(len(centres))]

    progress("Describing segments")
    bins = Bins(features.select(testable))
    rules = [rule_for(bins, inside, weights, rng) for inside in members]
    names = _name(rules, labels, previous, data.weights)
    profiler = Profiler(features, weights)
    segments = [
        _measure(data, labels == label, name, rule, profiler.top_features(inside, centre), len(centres))
        for label, (name, rule, inside, centre) in enumerate(zip(names, rules, members, centres, strict=True))
    ]
    ranked = sorted(range(len(segments)), key=lambda label: -(segments[label].rate or 0))
    report = SegmentsReport(
        segments=tuple(segments[label] for label in ranked),
        base_rate=np.average(data.outcome[data.held_out], weights=data.weights[data.held_out]),
        stability=clustering.stability,
        candidates=clustering.candidates,
    )
    return Segments(SegmentScorer([names[label] for label in ranked], centres[ranked]), report)


def rule_for(bins: Bins, members: Flags, weights: Floats, rng: np.random.Generator) -> Rule | None:
    if members.all() or not members.any():
        return None
    share = float(weights[members].sum())
    # A rule must beat "everyone", whose precision is the segment's share.
    goal = RULE_GOAL._replace(price=max(RULE_GOAL.price, share) / share)
    climber = Climber(bins, weights * members / share, weights, RULE_CLAUSES, RULE_CONDITIONS)
    return climber.search([goal], RULE_RESTARTS, rng)


def _name(
    rules: Sequence[Rule | None], labels: NDArray[np.intp], previous: Sequence[str | None] | None, weights: Floats
) -> list[str]:
    """An earlier name is never given to different people, since whatever targets it would silently change."""
    names = {} if previous is None else inherited_names(labels, rules, previous, weights)
    taken = set() if previous is None else set(filter(None, previous))
    for label, rule in enumerate(rules):
        if label not in names:
            names[label] = "everyone" if len(rules) == 1 else fresh_name(rule, taken)
            taken.add(names[label])
    return [names[label] for label in range(len(rules))]


def _measure(
    data: Explained, members: Flags, name: str, rule: Rule | None, features: tuple[FeatureProfile, ...], count: int
) -> Segment:
    members, tested = members[data.held_out], data.tested
    group = measure_group(members, tested)
    precision = recall = audience = None
    if rule:
        selected = select(rule, data.features.select(rule.features).filter(data.held_out))
        precision = share_of(members[selected], tested.among(selected))
        recall = share_of(selected[members], tested.among(members))
        audience = measure_group(selected, tested)
    return Segment(
        name=name,
        rows=group.rows,
        share=group.reach,
        rate=group.rate,
        rate_low=group.rate_low,
        rate_high=group.rate_high,
        lift=group.lift,
        # Bonferroni: among `count` segments, one would otherwise often look good by chance.
        above_average=measure_group(members, tested, 1 - 0.05 / count).above_average,
        features=features,
        rule=rule,
        description=rule.describe() if rule else "",
        precision=precision.value if precision else None,
        recall=recall.value if recall else None,
        audience=audience,
    )
