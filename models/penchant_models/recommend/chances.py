"""Fits the curves that turn scores into chances, and measures them on other customers."""

from typing import NamedTuple

import numpy as np

from penchant_models.calibration import Calibration
from penchant_models.curve import Curve
from penchant_models.hidden_item import TOP
from penchant_models.recommend.answers import AsServed, Outcomes
from penchant_models.recommend.blend import Blend
from penchant_models.recommend.cases import Cases, draw_moments
from penchant_models.recommend.evidence import ItemTables
from penchant_models.recommend.scores import SEED_COUNTS
from penchant_models.recommend.split import Split

MOMENTS = 900
"""Of each part of the held-out orders."""
FITTED_OFFERS = 40
"""A list with rules, or of new items, reaches well below the first ten."""
MIN_SALES = 30
"""Visits of a length that had fewer sales take the curve of all visits."""


class Chances(NamedTuple):
    curves: tuple[Curve, ...]
    """One for each length of visit, since a long one has more still to buy."""
    still_to_come: float
    """How often a best-seller joined a cart, over its share of orders."""
    calibration: Calibration | None


def calibrate(served: AsServed, blend: Blend | None, split: Split, rng: np.random.Generator) -> Chances:
    *seen, unseen = (
        draw_moments(part, split.past, MOMENTS, rng) for part in (split.tuning, split.choosing, split.testing)
    )
    outcomes, test = (
        [served.outcomes(cases, blend, FITTED_OFFERS) for cases in seen],
        served.outcomes(unseen, blend, TOP),
    )
    scores, bought, seed_counts, _ = Outcomes(*map(np.concatenate, zip(*outcomes, strict=True)))
    curves, chances = [], np.zeros(len(test.scores))
    for length in range(len(SEED_COUNTS) + 1):
        own, tested = (np.searchsorted(SEED_COUNTS, counts) == length for counts in (seed_counts, test.seed_counts))
        own |= bought[own].sum() < MIN_SALES
        curves.append(Curve.fit(scores[own], bought[own]))
        chances[tested] = curves[-1].of(test.scores[tested])
    calibration = Calibration.measure(chances, test.bought, test.people)
    return Chances(tuple(curves), _still_to_come(served.tables, seen), calibration)


def _still_to_come(tables: ItemTables, parts: list[Cases]) -> float:
    """Starts from one sale that was expected and made."""
    items, shares, sold, expected = tables.sellers[:FITTED_OFFERS], tables.shares[:FITTED_OFFERS], 1.0, 1.0
    for part in parts:
        cases = part.select(np.diff(part.carts.indptr) > 0)
        sold += (cases.orders > cases.carts)[:, items].sum()
        expected += (len(cases) - cases.carts[:, items].sum(axis=0)) @ shares
    return float(sold / expected)
