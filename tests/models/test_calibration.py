"""Scores become chances that hold on offers which the curve did not see."""

import numpy as np
import pytest

from penchant_models import baskets
from penchant_models.calibration import Calibration, unseen_chances
from penchant_models.curve import Curve
from penchant_models.offers import Shopper


def test_a_curve_finds_a_planted_one_and_keeps_the_order_of_scores():
    random = np.random.default_rng(0)
    scores = random.random(100_000)
    bought, groups = random.random(100_000) < 0.5 * scores**2, np.arange(100_000) // 10
    curve, tried = Curve.fit(scores, bought), np.linspace(0, 1, 41)
    assert curve.of(tried) == pytest.approx(0.5 * tried**2, abs=0.03)
    assert (np.diff(curve.of(tried)) > 0).all()
    assert list(map(curve, [-1, *tried, 2])) == pytest.approx(curve.of([-1, *tried, 2]))
    bins = Calibration.measure(unseen_chances(scores, bought, groups), bought, groups).bins
    assert [each.chance for each in bins] == pytest.approx([each.bought.value for each in bins], abs=0.015)


def test_without_sales_a_score_stands_and_without_offers_nothing_is_shown():
    assert Curve.fit(np.array([0.3]), np.array([False]))(0.3) == 0.3
    assert Calibration.measure(*[np.array([])] * 3) is None


def test_a_rules_score_is_the_chance_that_the_cart_goes_on_to_get_the_item():
    """Half of the orders with tea have a cup. A quarter of those are seen as tea alone, as are all of the others."""
    fitted = baskets.fit([["tea", "cup"], ["tea"], ["cup"], *[["rug"]] * 3] * 2000, baskets.BasketsConfig())
    assert fitted.rules["confidence"].to_list() == [0.5, 0.5]
    [offer] = fitted.scorer.offers(Shopper(cart=["tea"]))
    assert offer.score == pytest.approx(0.25 / 1.25, abs=0.04)
    assert fitted.report.held_out.calibration.bins[-1].bought.value == pytest.approx(0.2, abs=0.04)
