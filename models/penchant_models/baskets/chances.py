"""Calibrates rules and best-sellers on held-out carts.

A confidence overstates the chance of a sale: the best of several rules is taken, and an item that the cart still lacks
is less likely to come.
"""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np

from penchant_models.baskets.scorer import Scorer
from penchant_models.calibration import Calibration, unseen_chances
from penchant_models.curve import SALES_A_KNOT, Curve
from penchant_models.hidden_item import TOP
from penchant_models.offers import Shopper, first_offers
from penchant_models.values import fold

Curves: TypeAlias = dict[str, Curve]
"""The fitted curves, by the names of their fields in the scorer's manifest."""


class Visit(NamedTuple):
    shopper: Shopper
    added: frozenset[str]
    """The folded ids that the order went on to get."""


def calibrate(scorer: Scorer, visits: Sequence[Visit]) -> tuple[Curves, Calibration | None]:
    """Fits one curve for rules and one for best-sellers. Either keeps its scores if too few of its offers sell."""
    rows = []
    for number, (shopper, added) in enumerate(visits):
        by_rule = list(islice(scorer.offers(shopper), TOP))
        taken = {*shopper.cart, *(fold(offer.item) for offer in by_rule)}
        offers = by_rule + first_offers(scorer.best_sellers(shopper), taken, TOP - len(by_rule))
        rows += [(offer.score, fold(offer.item) in added, number, bool(offer.because)) for offer in offers]
    scores, sales, carts, has_rule = np.array(rows).reshape(-1, 4).T
    curves, chances, bought = {}, scores.copy(), sales > 0
    for name, own in ("rule_curve", has_rule > 0), ("seller_curve", has_rule == 0):
        if max(bought[own].sum(), scores[own].sum()) >= SALES_A_KNOT:
            curves[name] = Curve.fit(scores[own], bought[own])
            chances[own] = unseen_chances(scores[own], bought[own], carts[own])
    return curves, Calibration.measure(chances, bought, carts)
