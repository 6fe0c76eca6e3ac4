"""What is done when the latest rows buy at another rate than the earlier ones would suggest."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from penchant_models.arrays import Floats
from penchant_models.propensity.boosting import Rows
from penchant_models.propensity.quality import HeldOut, estimate
from penchant_models.propensity.split import CHOOSE, FIT, HELD_OUT

RECENT_FIRST = {FIT: 0.2, CHOOSE: 0.5, HELD_OUT: 1.0}
"""How much each part of a split by time then counts. Together they still say as much as two thirds of the rows."""
LEAST_MOVE = 0.05
"""The share of the rate by which scores must clearly miss it."""


def has_moved(latest: HeldOut, scores: Floats) -> bool:
    """Whether scores that were learned from earlier rows miss the rate of the latest, by more than chance explains."""
    gap, rate = estimate(latest.mean(latest.bought - scores)), latest.mean(latest.bought)[0]
    return bool(max(gap.low, -gap.high) > LEAST_MOVE * min(rate, 1 - rate))


def shift_to_rate(log_odds: Floats, rows: Rows) -> float:
    """What to add to the rows' log-odds, so that their mean score is their purchase rate."""
    return float(brentq(lambda shift: np.dot(expit(log_odds + shift) - rows.bought, rows.weights), -50, 50))


def moved_note(latest: HeldOut, scores: Floats) -> str:
    return (
        f"The purchase rate has moved: {latest.mean(latest.bought)[0]:.1%} of the latest rows bought, where the "
        f"earlier ones suggested {latest.mean(scores)[0]:.1%}. So recent rows count for more in the model, and its "
        "scores are recalibrated to the latest rate."
    )
