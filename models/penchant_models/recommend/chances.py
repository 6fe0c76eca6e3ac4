"""Fits the curves that turn scores into chances, and measures them on other customers."""

import numpy as np

from penchant_models.calibration import Calibration, Curve
from penchant_models.hidden_item import TOP
from penchant_models.recommend.answers import AsServed, Outcomes
from penchant_models.recommend.blend import Blend
from penchant_models.recommend.cases import draw_moments
from penchant_models.recommend.scores import SEED_COUNTS
from penchant_models.recommend.split import Split

MOMENTS = 900
"""Of each part of the held-out orders."""
FITTED_OFFERS = 40
"""A list with rules, or of new items, reaches well below the first ten."""
MIN_SALES = 30
"""Visits of a length that had fewer sales take the curve of all visits."""


def calibrate(
    served: AsServed, blend: Blend | None, split: Split, rng: np.random.Generator
) -> tuple[tuple[Curve, ...], Calibration | None]:
    """A curve for each length of visit, since a long one has more still to buy; and how they hold on the test."""
    parts = [(split.tuning, FITTED_OFFERS), (split.choosing, FITTED_OFFERS), (split.testing, TOP)]
    *seen, test = (served.outcomes(draw_moments(part, split.past, MOMENTS, rng), blend, depth) for part, depth in parts)
    scores, bought, seed_counts, _ = Outcomes(*map(np.concatenate, zip(*seen, strict=True)))
    curves, chances = [], np.zeros(len(test.scores))
    for length in range(len(SEED_COUNTS) + 1):
        own, tested = (np.searchsorted(SEED_COUNTS, counts) == length for counts in (seed_counts, test.seed_counts))
        own |= bought[own].sum() < MIN_SALES
        curves.append(Curve.fit(scores[own], bought[own]))
        chances[tested] = curves[-1].of(test.scores[tested])
    return tuple(curves), Calibration.measure(chances, test.bought, test.people)
