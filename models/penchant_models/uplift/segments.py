"""Visitors who respond alike, and for the same reasons: k-means on the SHAP values of the effects."""

from collections import Counter

import numpy as np
from scipy.special import ndtri

from penchant_models.arrays import Floats
from penchant_models.audiences.bins import Bins
from penchant_models.estimates import Estimate
from penchant_models.segments.clustering import cluster
from penchant_models.segments.fit import rule_for
from penchant_models.segments.profiles import Profiler
from penchant_models.segments.scorer import SegmentScorer
from penchant_models.uplift.config import UpliftConfig
from penchant_models.uplift.evidence import PER, Evidence
from penchant_models.uplift.report import Response, UpliftSegment

MAX_ROWS = 10_000


def find_segments(
    evidence: Evidence, shap: Floats, blind_shap: Floats, effects: Floats, untreated: Floats, config: UpliftConfig
) -> tuple[SegmentScorer, tuple[UpliftSegment, ...]]:
    """Segments from the greatest gain to the least.

    The SHAP values have a column for each arm and feature. Members are those of `shap`, and are measured as
    `blind_shap` places them. `effects` and `untreated` are each row's measured effects and outcome under the control.
    """
    rng = np.random.default_rng(config.seed)
    rows = np.sort(rng.permutation(len(shap))[:MAX_ROWS])
    features, weights = evidence.features[rows], np.full(len(rows), 1 / len(rows))
    centres = cluster(shap[rows].astype(np.float32), weights, config.segments if shap.any() else None, rng).centres
    unnamed = SegmentScorer([""] * len(centres), centres)
    labels, blind = unnamed.assign(shap), unnamed.assign(blind_shap)
    gains = np.array([evidence.predicted[labels == place].mean(axis=0) for place in range(len(centres))])
    ranked = np.argsort(-gains.max(axis=1), kind="stable")

    bins, profiler, seen, segments = Bins(features), Profiler(features, weights), Counter[str](), []
    for place in ranked:
        arm, members, measured = int(gains[place].argmax()), labels[rows] == place, blind == place
        baseline = evidence.mean(untreated, measured)
        # Bonferroni: among several segments, one would otherwise often seem won over or put off by chance.
        sure = evidence.mean(config.value * effects[:, arm], measured, -ndtri(0.05 / len(centres)))
        response = _response(sure, evidence.mean(config.value * (untreated - untreated.mean()), measured))
        seen[response] += 1
        name = response.replace(" ", "-") + f"-{seen[response]}" * (seen[response] > 1)
        rule = rule_for(bins, members, weights, rng)
        centre = centres[place].reshape(len(evidence.arms), -1)[arm]
        segments.append(
            UpliftSegment(
                name=name if len(centres) > 1 else "everyone",
                response=response,
                share=(labels == place).mean(),
                arm=evidence.arms[arm],
                untreated=baseline.value,
                effect=evidence.mean(effects[:, arm], measured),
                gain=evidence.mean(PER * evidence.measured[:, arm], measured),
                rule=rule,
                description=rule.describe() if rule else "",
                features=profiler.top_features(members, centre),
            )
        )
    return SegmentScorer([segment.name for segment in segments], centres[ranked]), tuple(segments)


def _response(worth_of_effect: Estimate, worth_over_average: Estimate) -> Response:
    if worth_of_effect.low > 0:
        return "won over"
    if worth_of_effect.high < 0:
        return "put off"
    return "buy anyway" if worth_over_average.low > 0 else "unmoved"
