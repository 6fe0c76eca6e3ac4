"""Any rule on a model's held-out rows, beside the model's own top scores."""

import numpy as np
from numpy.typing import ArrayLike

from penchant_models.arrays import Floats
from penchant_models.audiences.intervals import measure_group
from penchant_models.audiences.labelled import Labelled
from penchant_models.audiences.report import AudienceReport, CurvePoint
from penchant_models.audiences.rule import Rule
from penchant_models.audiences.selection import select
from penchant_models.errors import BadInput, NoSignal

CURVE_REACHES = np.arange(1, 101) / 100


def measure(rule: Rule, data: Labelled) -> AudienceReport:
    """Without `data.scores`, the report has no curve and no comparison with the model."""
    if unknown := [feature for feature in rule.features if feature not in data.features.columns]:
        known = ", ".join(data.features.columns)
        raise BadInput(
            f"The rule tests {unknown[0]!r}, which the model's rows do not have. They have: {known}.", "rule"
        )
    outcome, weights, _ = tested = data.tested
    base_rate = float(np.average(outcome, weights=weights))
    if base_rate == 0:
        raise NoSignal("Nobody in the held-out rows bought, so no rule can be measured.")
    group = measure_group(select(rule, data.features.select(rule.features).filter(data.held_out)), tested)

    curve, model_lift, lift_kept = list[CurvePoint](), None, None
    if data.scores is not None:
        reaches = np.append(CURVE_REACHES, group.reach or 1)
        rates = top_means(data.scores[data.held_out], outcome, weights, reaches)
        *curve, same = (CurvePoint(reach=x, rate=y, lift=y / base_rate) for x, y in zip(reaches, rates, strict=True))
        if group.lift is not None:
            model_lift = same.lift
            lift_kept = (group.lift - 1) / (model_lift - 1) if model_lift > 1.001 else None
    return AudienceReport(
        **dict(group),
        rule=rule,
        description=rule.describe(),
        held_out_rows=len(outcome),
        base_rate=base_rate,
        model_lift=model_lift,
        lift_kept=lift_kept,
        curve=tuple(curve),
    )


def top_means(scores: Floats, values: ArrayLike, weights: Floats, reaches: Floats) -> Floats:
    """The mean of `values` in each top share of rows by score. Rows that tie on a score count in proportion."""
    _, ranks = np.unique(-scores, return_inverse=True)
    shares = weights / weights.sum()
    reached = np.bincount(ranks + 1, shares).cumsum()
    gathered = np.bincount(ranks + 1, shares * np.asarray(values)).cumsum()
    return np.asarray(np.interp(reaches, reached, gathered) / reaches)
