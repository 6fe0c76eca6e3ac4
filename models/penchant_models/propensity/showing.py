"""Weights under which sessions that were passed over for an item buy it as they would have, had it been shown.

Being passed over is taken to multiply the chance of a sale by one ratio. That is what the passed-over bought, over what
they would have bought: their scores, times how well scores hold when the item is shown. Scores are first trusted to
hold. Those who were shown the item on merit then correct that; they are many, but other people. Last come those who
were shown it by lot, weighted by the odds against that; they are the same people, but few.
"""

from typing import NamedTuple

import numpy as np

from penchant_models.arrays import Flags, Floats

FEWEST_SALES = 30
"""So many must be expected of a group for it to stand alone."""
LIKELY_GAP = 0.02
"""By how much scores are expected to hold better for one group than for another."""
CLEAR_GAP = 3
"""A gap of more standard errors than this overrules that expectation."""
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
    by_lot = chances < 0.5
    if scores[~shown].sum() < FEWEST_SALES:
        return None

    def sales_per_score(counts: Floats, likely: float) -> tuple[float, float]:
        """With the variance that it has if its true value is `likely`."""
        rates, expected = (scores * likely).clip(0, MOST_SCORE), counts @ scores
        return float(counts @ bought / expected), float(counts**2 @ (rates * (1 - rates)) / expected**2)

    holds, doubt = 1.0, 0.0
    for counts in weights * (shown & ~by_lot), weights * by_lot.any() * (1 - chances) / chances:
        if counts.any():
            found, variance = sales_per_score(counts, holds)
            doubt += (LIKELY_GAP * holds) ** 2 + max(abs(found - holds) - CLEAR_GAP * variance**0.5, 0) ** 2
            trust = doubt / (doubt + variance)
            holds, doubt = holds + trust * (found - holds), doubt * (1 - trust)
    sold, variance = sales_per_score(weights * ~shown, holds)
    if holds - sold <= 2 * np.sqrt(doubt + variance):
        return None
    if (ratio := sold / holds) < LEAST_RATIO:
        are_enough = scores[by_lot].sum() * holds >= FEWEST_SALES
        return Correction(ratio, weights * shown / (chances if are_enough else 1))
    would = (scores * holds).clip(0, MOST_SCORE)
    passed_over = np.where(bought, 1 / ratio, (1 - would) / (1 - ratio * would))
    return Correction(ratio, weights * np.where(shown, 1, passed_over))
