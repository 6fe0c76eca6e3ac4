"""The console proposes ranking by profit when the catalogue allows it."""

import re


def test_profit_is_proposed_once_most_items_have_a_price_and_a_margin(console, shop):
    def proposed():
        form, overview = (console.get(f"/placements/{page}").text for page in ("new", "slot/overview"))
        return bool(re.search(r'value="profit"\s+selected', form)), "can be ranked by profit" in overview

    shop.slot()
    shop.items(tea={"price": 2, "margin": 0.5}, cup={"price": 3}, postage={"hidden": True})
    assert proposed() == (False, False)
    shop.items(cup={"margin": 0.1})
    assert proposed() == (True, True)
    shop.slot(rank_by="revenue")
    assert proposed() == (True, False)
