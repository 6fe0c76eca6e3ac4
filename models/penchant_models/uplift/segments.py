"""Visitors who respond alike, and for the same reasons: k-means on the SHAP values of the effects."""

from collections import defaultdict

import numpy as np
from scipy.special import ndtri

from penchant_models.arrays import Floats
from penchant_models.audiences.bins import Bins
from penchant_models.estimates import Estimate
from penchant_models.segments.clustering import cluster
from penchant_models.segments.fit import needs_of, rule_for
from penchant_models.segments.profiles import Profiler
from penchant_models.segments.scorer import SegmentScorer
from penchant_models.uplift.batch import for_each_arm
from penchant_models.uplift.config import UpliftConfig, slugs
from penchant_models.uplift.evidence import PER, Evidence
from penchant_models.uplift.report import Response, UpliftSegment

MAX_ROWS = 10_000


def find_segments(
    evidence: Evidence, shap: Floats, blind_shap: Floats, effects: Floats, untreated: Floats, config: UpliftConfig
) -> tuple[SegmentScorer, tuple[UpliftSegment, ...]]:
    """Segments from the greatest gain to the least. Clusters that respond in the same way are one segment.

    The SHAP values have a column for each arm and feature. Members are those of `shap`, and are measured as
    `blind_shap` places them. `effects` and `untreated` are each row's measured effects and outcome under the control.
    """
    rng = np.random.default_rng(config.seed)
    rows = np.sort(rng.permutation(len(shap))[:MAX_ROWS])
    features, weights = evidence.features[rows], np.full(len(rows), 1 / len(rows))
    centres = cluster(shap[rows].astype(np.float32), weights, config.segments if shap.any() else None, rng).centres
    unnamed = SegmentScorer([""] * len(centres), centres)
    labels, blind = unnamed.assign(shap), unnamed.assign(blind_shap)
    surpluses, by_name = config.value * (untreated - untreated.mean()), defaultdict[str, list[int]](list)
    kinds: dict[str, tuple[Response, int]] = {}
    for place in range(len(centres)):
        gains = evidence.predicted[labels == place].mean(axis=0)
        arm, measured = int(gains.argmax()), blind == place
        # Bonferroni: among several clusters, one would otherwise often seem won over or put off by chance.
        worth = evidence.mean(config.value * effects[:, arm], measured, -ndtri(0.05 / len(centres)))
        response = _response(worth, evidence.mean(surpluses, measured))
        name = _name(response, slugs(evidence.arms)[arm] if len(gains) > 1 else None, pays=gains[arm] > 0)
        by_name[name].append(place)
        kinds.setdefault(name, (response, arm))

    bins, profiler, segments = Bins(features), Profiler(features, weights), []
    for name, places in by_name.items():
        (response, arm), members, measured = kinds[name], np.isin(labels, places), np.isin(blind, places)
        rule = rule_for(bins, members[rows], weights, rng)
        rule = rule and profiler.commonest_first(rule, members[rows])
        centre = shap[members].mean(axis=0).reshape(len(evidence.arms), -1)[arm]
        segments.append(
            UpliftSegment(
                name=name,
                response=response,
                share=members.mean(),
                arm=evidence.arms[arm],
                untreated=evidence.mean(untreated, measured).value,
                effect=evidence.mean(effects[:, arm], measured),
                gain=evidence.mean(PER * evidence.measured[:, arm], measured),
                rule=rule,
                description=rule.describe() if rule else "",
                features=profiler.top_features(members[rows], centre),
            )
        )
    names = {place: name for name, places in by_name.items() for place in places}
    needs = needs_of(for_each_arm(features, len(evidence.arms)), shap[rows], labels[rows], weights, unnamed)
    scorer = SegmentScorer([names[place] for place in range(len(centres))], centres, needs=needs)
    return scorer, tuple(sorted(segments, key=lambda segment: -segment.gain.value))


def _name(response: Response, arm: str | None, *, pays: bool) -> str:
    """A name says how its members respond, so it means the same in every version."""
    words = (
        f"{response}{f' by {arm}' if arm else ''}{' at a loss' * (not pays)}" if response == "won over" else response
    )
    return words.replace(" ", "-")


def _response(worth_of_effect: Estimate, worth_over_average: Estimate) -> Response:
    if worth_of_effect.low > 0:
        return "won over"
    if worth_of_effect.high < 0:
        return "put off"
    return "buy anyway" if worth_over_average.low > 0 else "unmoved"
