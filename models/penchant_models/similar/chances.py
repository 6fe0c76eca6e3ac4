"""Turns similarity into the chance of a sale. A catalogue cannot tell that, so it takes the shop's orders."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from penchant_models.calibration import Calibration, unseen_chances
from penchant_models.curve import SALES_A_KNOT, Curve
from penchant_models.hidden_item import TOP, part_way
from penchant_models.offers import Shopper
from penchant_models.similar.scorer import Scorer
from penchant_models.values import fold

MOST_ORDERS = 3_000
UNMEASURED = Curve(scores=(0, 1), chances=(0, 0.05))
"""Without orders to go by, an item that is wholly alike is taken to join one order in twenty."""


def calibrate(scorer: Scorer, orders: Sequence[Sequence[str]]) -> tuple[Curve, Calibration | None]:
    """Fits the curve from similarity to chance, and measures it if enough offers were bought.

    `scorer` gives plain similarities, and each of `orders` holds distinct folded ids.
    """
    random, rows = np.random.default_rng(0), []
    for number, order in enumerate(orders[-MOST_ORDERS:]):
        cart, rest = (part.tolist() for part in part_way(order, random))
        offers = islice(scorer.offers(Shopper(cart)), TOP)
        rows += [(offer.score, fold(offer.item) in rest, number) for offer in offers]
    scores, sales, carts = np.array(rows).reshape(-1, 3).T
    if (bought := sales > 0).sum() < SALES_A_KNOT:
        rate = (sales.sum() + 1) / (scores.sum() + 1 / UNMEASURED.chances[-1])  # the guess counts as one sale
        return Curve(scores=(0, 1), chances=(0, min(rate, 1))), None
    return Curve.fit(scores, bought), Calibration.measure(unseen_chances(scores, bought, carts), bought, carts)
