"""Weights under which sessions that were passed over for an item buy it as they would have, had it been shown.

Being passed over is taken to multiply the chance of a sale by one ratio. That is what the passed-over bought, over what
they would have bought: their scores, times how well scores hold when the item is shown. The last is known two ways.
All who were shown it tell it closely, but are other people. Those who were shown it by lot, weighted by the odds
against that, are the same people, but few. The second moves the first as far as its precision, or a clear
disagreement, allows.
"""

from typing import NamedTuple

import numpy as np

from penchant_models.arrays import Flags, Floats

FEWEST_SALES = 30
"""So many must be expected of the shown, and of the passed-over."""
LIKELY_GAP = 0.03
"""By how much scores may hold better for one group than for the other, before the lots show more."""
LEAST_RATIO = 0.1
"""Below it the passed-over say too little, and those who were shown the item by lot stand for them."""
MOST_SCORE = 0.99


class Correction(NamedTuple):
    ratio: float
    """How often the passed-over bought, over how often they would have if they had been shown the item."""
    weights: Floats


def as_if_shown(scores: Floats, bought: Flags, weights: Floats, shown_chances: Floats) -> Correction | None:
    """`shown_chances` are NaN for the passed-over. Gives None unless they clearly bought less for it."""
    shown, chances = ~np.isnan(shown_chances), np.nan_to_num(shown_chances, nan=1)
    if min(scores[shown].sum(), scores[~shown].sum()) < FEWEST_SALES or not bought[shown].any():
        return None

    def sales_per_score(counts: Floats, likely: float | None = None) -> tuple[float, float]:
        """With its variance, which is that of a `likely` value if one is given."""
        value = float(counts @ bought / (counts @ scores))
        rates = (scores * (value if likely is None else likely)).clip(0, MOST_SCORE)
        return value, counts**2 @ (rates * (1 - rates)) / (counts @ scores) ** 2

    holds, variance = sales_per_score(weights * shown)
    if has_lots := (chances < 0.5).any():
        by_lot, lot_variance = sales_per_score(weights * (1 - chances) / chances, holds)
        doubt = variance + (LIKELY_GAP * holds) ** 2 + max((by_lot - holds) ** 2 - 4 * lot_variance, 0)
        holds += (by_lot - holds) * doubt / (doubt + lot_variance)
    sold, sold_variance = sales_per_score(weights * ~shown)
    if holds - sold <= 2 * np.sqrt(variance + sold_variance + (LIKELY_GAP * holds) ** 2):
        return None
    if (ratio := sold / holds) < LEAST_RATIO:
        by_lots = has_lots and scores[chances < 0.5].sum() * holds >= FEWEST_SALES
        return Correction(ratio, weights * shown / (chances if by_lots else 1))
    would = (scores * holds).clip(0, MOST_SCORE)
    passed_over = np.where(bought, 1 / ratio, (1 - would) / (1 - ratio * would))
    return Correction(ratio, weights * np.where(shown, 1, passed_over))
