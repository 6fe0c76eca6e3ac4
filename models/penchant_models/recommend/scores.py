"""From the evidence on one shopper's candidates to their scores. Training and serving both score here."""

import numpy as np
from numpy.typing import NDArray

from penchant_models.offers import Novelty
from penchant_models.recommend import features as row
from penchant_models.recommend.blend import Blend
from penchant_models.recommend.evidence import Evidence

PLAIN_TASTE = 0.2
"""Without a blend, what suits the customer counts this much beside what suits the cart."""
SEED_COUNTS = (0, 1, 7)
"""Chances have a curve for visits of up to each of these numbers of items, and one for longer visits."""


def raw_scores(evidence: Evidence, blend: Blend | None) -> NDArray[np.float32]:
    """Each candidate's score, before calibration. Those above 0 are worth offering."""
    features = evidence.features
    if blend is not None:
        return blend.shares(features)
    scores: NDArray[np.float32] = features[row.PULL_SHARE] + PLAIN_TASTE * features[row.SUITS]
    scores += evidence.habit * features[row.FADED_SHARE]
    return scores


def of_novelty(evidence: Evidence, order: NDArray[np.intp], novelty: Novelty) -> NDArray[np.intp]:
    """Keeps the places of what the customer has bought, or has not; or takes the two in turn, a new one first."""
    if novelty == "any":
        return order
    is_repeat = evidence.features[row.BOUGHT].take(order) > 0
    if novelty != "mix":
        return order.compress(is_repeat if novelty == "repeat" else ~is_repeat)
    repeats = is_repeat.cumsum()
    turns = np.where(is_repeat, repeats + 0.5, np.arange(1, len(order) + 1) - repeats)
    return order.take(turns.argsort(kind="stable"))
