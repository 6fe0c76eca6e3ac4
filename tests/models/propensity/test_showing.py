"""The weights that correct for what was shown give back a planted chance of buying when shown."""

import numpy as np
import pytest

from penchant_models.propensity.showing import as_if_shown


def slot(ratio, *, believed=1.0, share=0.02, rows=40_000):
    """Those whose true chance is under a half are passed over, and the model has `believed` times that for them."""
    random = np.random.default_rng(0)
    truth = random.uniform(0.2, 0.8, rows)
    loses = truth < 0.5
    chances = np.where(loses, share / 3, 1 - share * 2 / 3)
    shown = random.random(rows) < chances
    bought = random.random(rows) < truth * np.where(shown, 1, ratio)
    scores = truth * np.where(loses, believed, 1)
    correction = as_if_shown(scores, bought, np.ones(rows), np.where(shown, chances, np.nan))
    return correction and (correction.ratio, np.average(bought[loses], weights=correction.weights[loses]))


@pytest.mark.parametrize(
    ("ratio", "how"),
    [(0.3, {}), (0.8, {}), (0.3, {"share": 0}), (0, {"share": 0.2}), (0.3, {"believed": 0.5, "share": 0.2})],
    ids=["usual", "slight", "no lots", "sold only when shown", "a model that was misled already"],
)
def test_the_passed_over_get_their_true_rate(ratio, how):
    assert slot(ratio, **how) == pytest.approx((ratio, 0.35), abs=0.03)


def test_an_item_that_only_a_few_lots_have_shown_keeps_its_level():
    scores, chances = np.full(2000, 0.4), np.where(np.arange(2000) < 13, 0.0067, np.nan)
    bought = np.random.default_rng(0).random(2000) < np.where(np.isnan(chances), 0.12, 0.4)
    weights = as_if_shown(scores, bought, np.ones(2000), chances).weights
    assert np.average(bought, weights=weights) == pytest.approx(0.4, abs=0.01)


def test_nothing_is_corrected_where_showing_changes_nothing_or_few_have_been_seen():
    assert slot(1) is None
    assert slot(0.3, rows=100) is None
