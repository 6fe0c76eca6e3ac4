"""From SHAP values to named segments, each with a rule and held-out figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs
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
from penchant_models.segments.forks import find_forks
from penchant_models.segments.naming import fresh_name, inherited_names
from penchant_models.segments.profiles import Profiler
from penchant_models.segments.report import FeatureProfile, Segment, SegmentsReport
from penchant_models.segments.scorer import Fork, Needs, SegmentScorer, strongest

MAX_ROWS = 30_000
RULE_CLAUSES, RULE_CONDITIONS, RULE_RESTARTS = 2, 3, 4
RULE_GOAL = Goal(price=0.4, condition_cost=0.015)
"""Rows are worth taking in when 40% of them are members, which is best for an F1 of 0.8 (Lipton et al. 2014)."""
USUALLY_BLANK = 0.5
"""Where this share of a segment has no value for a feature, a blank is one of its traits."""


@dataclass(frozen=True, slots=True)
class Segments:
    """The segments that were found, and what gives any other row its own."""

    scorer: SegmentScorer
    report: SegmentsReport
    places: NDArray[np.intp]
    """The segment of each of the data's rows by its own SHAP values, as a place in the scorer's names."""


def fit(
    data: Explained,
    config: SegmentsConfig = SegmentsConfig(),  # noqa: B008 (immutable)
    progress: Progress = silent,
    *,
    previous: Sequence[str | None] | None = None,
    refitted: Floats | None = None,
) -> Segments:
    """Clusters and rules come from at most MAX_ROWS rows that are not held out; every rate from those that are.

    `previous` is an earlier version's segment for each row. Segments that hold the same people keep those names.
    `refitted` are the rows' SHAP values once the classifier has learned from the held-out ones too. The scorer is then
    for those, but they take no part in the rules or the rates.
    """
    if previous is not None and len(previous) != len(data.shap):
        raise BadInput(f"There are {len(previous):,} previous segments for {len(data.shap):,} rows.", "previous")
    testable = data.features_without(config.without)
    rng = np.random.default_rng(config.seed)
    rows = data.training_sample(MAX_ROWS, rng)
    features, weights = data.features[rows], data.weights[rows] / data.weights[rows].sum()
    shap = data.shap if refitted is None else refitted

    progress("Finding segments")
    clustering = cluster(data.shap[rows], weights, config.segments, rng)
    clusters = _unnamed(clustering.centres).assign(data.shap[rows])
    forks = [] if config.segments else find_forks(features, testable, clusters, clustering.centres, weights)
    found = _unnamed(clustering.centres, forks)
    final = found if refitted is None else _unnamed(_means(shap[rows], clusters, weights, clustering.centres), forks)
    columns = data.features.get_columns()
    blind, labels = found.assign(data.shap, columns), final.assign(shap, columns)

    progress("Describing segments")
    places, bins, profiler = range(len(found.names)), Bins(features.select(testable)), Profiler(features, weights)
    rules = [rule_for(bins, blind[rows] == place, weights, rng) for place in places]
    rules = [rule and profiler.commonest_first(rule, labels[rows] == place) for place, rule in enumerate(rules)]
    names = _name(rules, labels, previous, data.weights)
    effects = _means(shap[rows], labels[rows], weights, final.centres)
    segments = []
    for place, name, rule in zip(places, names, rules, strict=True):
        profiles = profiler.top_features(labels[rows] == place, effects[place], rule.features if rule else ())
        segments.append(_measure(data, blind == place, labels == place, name, rule, profiles, len(places)))
    ranked = sorted(places, key=lambda place: -(segments[place].rate or 0))
    report = SegmentsReport(
        segments=tuple(segments[place] for place in ranked),
        base_rate=np.average(data.outcome[data.held_out], weights=data.weights[data.held_out]),
        stability=clustering.stability,
        candidates=clustering.candidates,
    )
    ranks = np.argsort(ranked)
    scorer = SegmentScorer(
        [names[place] for place in ranked],
        final.centres[ranked],
        [Fork(feature=f.feature, cut=f.cut, below=int(ranks[f.below]), above=int(ranks[f.above])) for f in forks],
        needs_of(features, shap[rows], labels[rows], weights, final),
    )
    return Segments(scorer, report, ranks[blind])


def _unnamed(centres: Floats, forks: Sequence[Fork] = ()) -> SegmentScorer:
    """The upper side of each fork gets a copy of its cluster's centre."""
    centres = centres[[*range(len(centres)), *(fork.below for fork in forks)]]
    return SegmentScorer([""] * len(centres), centres, forks)


def _means(values: NDArray[Any], labels: NDArray[np.intp], weights: Floats, if_empty: NDArray[Any]) -> Floats:
    """The mean row of `values` for each label, or else its row of `if_empty`."""
    members = weights * (labels == np.arange(len(if_empty))[:, None])
    totals = members.sum(axis=1, keepdims=True)
    return np.asarray(np.divide(members @ values, totals, out=if_empty.astype(np.float64), where=totals > 0))


def needs_of(
    features: pl.DataFrame, shap: NDArray[Any], labels: NDArray[np.intp], weights: Floats, segments: SegmentScorer
) -> Needs:
    forking = (fork.feature for fork in segments.forks)
    parting = segments.needs.important if len(segments.names) > 1 else ()
    important = tuple(dict.fromkeys([*strongest(weights @ abs(shap)), *parting, *forking]))
    blanks = features.with_columns(cs.float().fill_nan(None)).select(pl.all().is_null()).to_numpy()
    is_usual = _means(blanks, labels, weights, np.zeros_like(segments.centres)).max(axis=0) > USUALLY_BLANK
    return Needs(important=important, deciding=tuple(place for place in important if not is_usual[place]))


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
    data: Explained,
    blind: Flags,
    members: Flags,
    name: str,
    rule: Rule | None,
    features: tuple[FeatureProfile, ...],
    count: int,
) -> Segment:
    """Rates are of the `blind` members, whom no held-out outcome helped to choose."""
    blind, members, tested = blind[data.held_out], members[data.held_out], data.tested
    group = measure_group(blind, tested)
    precision = recall = audience = None
    if rule:
        selected = select(rule, data.features.select(rule.features).filter(data.held_out))
        precision = share_of(members[selected], tested.among(selected))
        recall = share_of(selected[members], tested.among(members))
        audience = measure_group(selected, tested)
    return Segment(
        name=name,
        rows=group.rows,
        share=np.average(members, weights=tested.weights),
        rate=group.rate,
        rate_low=group.rate_low,
        rate_high=group.rate_high,
        lift=group.lift,
        # Bonferroni: among `count` segments, one would otherwise often look good by chance.
        above_average=measure_group(blind, tested, 1 - 0.05 / count).above_average,
        features=features,
        rule=rule,
        description=rule.describe() if rule else "",
        precision=precision.value if precision else None,
        recall=recall.value if recall else None,
        audience=audience,
    )
