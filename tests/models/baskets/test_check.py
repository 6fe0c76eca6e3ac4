import pytest
from scipy.stats import binomtest

from penchant_models.baskets.report import Share
from penchant_models.hidden_item import Case, hits
from penchant_models.offers import Offer, Shopper


@pytest.mark.parametrize(("count", "total"), [(0, 20), (7, 100), (20, 20)])
def test_a_share_has_wilsons_interval(count, total):
    share = Share.counted(count, total)
    assert (share.low, share.high) == pytest.approx(binomtest(count, total).proportion_ci(method="wilson"), abs=1e-12)


def test_cart_items_and_repeats_take_no_place_in_the_top():
    offers = [Offer(item, 1) for item in "AbBcdefghijkl"]
    assert hits(lambda _: offers, [Case(Shopper(["a"]), hidden) for hidden in "bkl"]).tolist() == [True, True, False]
