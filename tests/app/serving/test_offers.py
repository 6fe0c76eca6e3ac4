"""The chain of sources, the offer rules and the last filter."""

import asyncio
from datetime import UTC, date, datetime, timedelta

import jwt
import pytest

from penchant.domain.catalogue import Item
from penchant.domain.decisions import DecisionRequest
from penchant.domain.placements import FrequencyCap
from penchant.serving.caps import used_up
from penchant.serving.catalogue import Listing
from penchant.serving.decide import decide
from penchant_models.offers import Shopper
from tests.services import wait_until
from tests.shop import Shop, basket_scorer


@pytest.fixture(autouse=True)
def _baskets(shop):
    shop.baskets()


def offered(server, **request):
    return [offer["item"] for offer in server.decide(**request)["offers"]]


def test_rules_come_first_with_their_causes_and_best_sellers_fill_up(server, shop):
    shop.items(CUP={"name": "Green cup", "price": 3, "margin": 0.5, "stock": 7})
    offers = server.decide(cart=["TEA"], limit=6)["offers"]
    assert offers[0] == {
        "item": "CUP",
        "score": next(basket_scorer().offers(Shopper(cart=["tea"]))).score,
        "source": "baskets",
        "because": ["tea"],
        "name": "Green cup",
        "price": 3,
    }
    assert [(offer["item"], offer["source"]) for offer in offers[1:]] == [
        *((item, "baskets") for item in ("pot", "jam", "milk")),
        *((item, "best-sellers") for item in ("b0", "b1")),
    ]


def test_asking_for_three_while_excluding_four_gives_three(server):
    assert offered(server, cart=["tea"], exclude=["cup", "POT", "jam", "b0"], limit=3) == ["milk", "b1", "b2"]


def test_asking_for_ten_when_two_are_eligible_gives_those_two(server, shop):
    shop.items(pot={"category": "China"}, b7={"category": "china"}, jam={"category": "Food"})
    shop.slot(categories=["china"])
    assert offered(server, placement="slot", cart=["tea"], limit=10) == ["pot", "b7"]


def test_an_unknown_item_or_customer_falls_back(server):
    assert set(offered(server, cart=["nothing"], customer_id="nobody", limit=2)) == {"tea", "cup"}
    assert offered(server, limit=0) == []


def test_an_item_that_runs_out_leaves_every_path_unasked_and_the_list_refills(both_storages, server, shop):
    shop.propensity()
    shop.slot(pinned=["gift"])
    request = {"placement": "slot", "cart": ["tea"], "limit": 7}
    assert offered(server, **request) == ["gift", "cup", "pot", "jam", "milk", "bag", "b0"]
    Shop(server.installation).items(gift={"stock": 0}, cup={"stock": -1}, bag={"stock": 0}, b0={"hidden": True})
    wait_until(lambda: offered(server, **request) == ["pot", "jam", "milk", "b1", "b2", "b3", "b4"])
    assert server.admin.post("/preview", json=request).json()["turned_away"] == {
        **dict.fromkeys(["gift", "cup", "bag"], "out of stock"),
        "tea": "in the cart",
        "b0": "hidden",
    }
    server.admin.post("/items", json=[{"item": "cup", "stock": 3}]).raise_for_status()
    server.admin.delete("/items/gift").raise_for_status()
    assert offered(server, **request)[:2] == ["gift", "cup"]


def test_a_chain_is_followed_in_order_and_propensity_models_are_ranked_together(server, shop):
    shop.propensity("bags", "bag")
    shop.propensity("seats", "seat")
    shop.slot(sources=["bags", "seats", "baskets"])
    request = {"placement": "slot", "cart": ["test"]}
    assert offered(server, **request, features={"stay": 25, "party": 1}) == ["bag", "seat", "vitamins"]
    offers = server.decide(**request, features={"stay": 2, "party": 4})["offers"]
    assert [(offer["item"], offer["because"]) for offer in offers[:2]] == [("seat", ["Party=4"]), ("bag", [])]


def test_prices_and_excluded_categories_filter_all_but_pinned_items(server, shop):
    shop.items(cup={"price": 1}, pot={"price": 30}, jam={"price": 5, "category": "food"}, milk={"price": 2}, tea={})
    shop.slot(min_price=2, max_price=10, excluded_categories=["Food"], pinned=["pot", "tea"])
    assert offered(server, placement="slot", cart=["tea"]) == ["pot", "milk"]


def test_a_sieve_changes_no_offer_and_follows_the_catalogue(server, shop):
    def lists():
        return [server.decide(placement="slot", cart=cart)["offers"] for cart in (["tea"], [])]

    shop.items(jam={"price": 2}, b6={"price": 3}, b2={"price": 9})
    shop.slot(max_price=5)
    plain = lists()
    unsieved = server.admin.post("/preview", json={"placement": "slot", "cart": ["tea"]}).json()
    assert (unsieved["decision"]["offers"], unsieved["turned_away"]["cup"]) == (plain[0], "outside the prices")
    assert [offer["item"] for offer in plain[0]] == ["jam", "b6"]
    shop.items(jam={"price": 6}, b2={"price": 5})
    assert offered(server, placement="slot", cart=["tea"]) == ["b2", "b6"]
    assert len(server.engine.catalogue.sieves) == 1


def test_no_decision_has_to_sieve_a_models_items(server, shop, monkeypatch):
    shop.items(jam={"price": 2}, b6={"price": 3})
    shop.slot(max_price=5)
    monkeypatch.setattr("penchant.serving.ranges.unpacked", lambda *_: pytest.fail("An item was sieved just now."))
    assert offered(server, placement="slot", cart=["tea"]) == ["jam", "b6"]


def test_profit_ranks_all_sources_together_with_unpriced_items_between_gains_and_losses(server, shop):
    shop.items(cup={"price": 9, "margin": -0.3}, milk={"price": 2, "margin": 0.9}, b3={"price": 5000, "margin": 1})
    shop.slot(rank_by="profit")
    items = offered(server, placement="slot", cart=["tea"], limit=20)
    assert (items[:4], items[-1]) == (["b3", "milk", "pot", "jam"], "cup")


def test_each_ranking_takes_an_items_chance_from_its_own_model_else_from_the_first_source_that_knows_it(server, shop):
    shop.propensity("seats", "seat")
    shop.items(seat={"price": 40, "margin": 0.05}, jam={"price": 4, "margin": 0.9}, cup={"price": 1})
    request, found = {"placement": "slot", "cart": ["tea"], "features": {"party": 1}, "limit": 30}, {}
    for rank_by in "chance", "revenue", "profit":
        shop.slot(rank_by=rank_by, sources=["baskets", "best-sellers", "seats"])
        found[rank_by] = server.decide(**request)["offers"]
    assert [[offer["item"] for offer in offers[:3]] for offers in found.values()] == [
        ["cup", "pot", "jam"],
        ["seat", "jam", "cup"],
        ["jam", "seat", "cup"],
    ]
    scores = [offer["score"] for offer in found["chance"]]
    assert scores == sorted(scores, reverse=True)
    shop.slot(rank_by="chance", sources=["best-sellers", "baskets"])
    assert {offer["source"] for offer in server.decide(**request)["offers"]} == {"best-sellers"}


def test_what_was_just_bought_is_not_offered_if_the_shop_says_so(server, shop):
    shop.slot(no_repeat_days=7)
    long_ago = (datetime.now(UTC) - timedelta(days=8)).isoformat()
    server.events(
        {"type": "purchase", "customer_id": "c", "items": [{"item": "cup"}, {"item": "milk", "quantity": -1}]},
        {"type": "purchase", "customer_id": "c", "items": [{"item": "pot"}], "at": long_ago},
        {"type": "purchase", "session_id": "guest", "items": [{"item": "jam"}]},
    )
    request = {"cart": ["tea"], "limit": 3}
    assert offered(server, **request, placement="slot", customer_id="c") == ["pot", "jam", "milk"]
    assert offered(server, **request, placement="slot", session_id="guest") == ["cup", "pot", "milk"]
    assert offered(server, **request, customer_id="c") == ["cup", "pot", "jam"]


def test_a_sensitive_item_causes_no_offer(server, shop):
    assert offered(server, cart=["test"], limit=1) == offered(server, viewing="test", limit=1) == ["vitamins"]
    shop.items(test={"sensitive": True})
    assert offered(server, cart=["test"]) == offered(server, viewing="test") == offered(server)


def test_a_cause_in_the_profile_is_kept_from_browsers_and_a_sensitive_one_from_all(server, shop, cli, tmp_path):
    lines = ["order,customer,date,item"]
    for order in range(1200):
        customer, day = order % 100, date(2026, 1, 1) + timedelta(days=order // 4)
        lines += [f"{order},c{customer},{day},i{customer % 20}-{(order // 100 + step) % 6}" for step in range(2)]
    (tmp_path / "orders.csv").write_text("\n".join(lines))
    cli(
        "train",
        "recommender",
        tmp_path / "orders.csv",
        "--item",
        "item",
        "--order",
        "order",
        "--customer",
        "customer",
        "--date",
        "date",
    )
    browser = server.browser(assume_consent=True)
    token = jwt.encode({"sub": "c7", "exp": 2**32}, browser.key.token_secret)
    public = server.decide(browser, customer_token=token)["offers"]
    private = server.decide(customer_id="c7")["offers"]
    assert private[0]["because"][0].startswith("i7-")
    assert public == [offer | {"because": []} for offer in private]
    shop.items(**{f"i7-{number}": {"sensitive": True} for number in range(6)})
    causes = [cause for offer in server.decide(customer_id="c7")["offers"] for cause in offer["because"]]
    assert not any(cause.startswith("i7-") for cause in causes)


def test_a_cap_counts_across_a_visitors_sessions_and_is_rebuilt_from_the_journal(both_storages, server, shop):
    shop.slot(cap={"times": 2})
    request = {"placement": "slot", "cart": ["tea"], "limit": 1}
    assert [offered(server, **request, visitor_id="v") for _ in range(4)] == [["cup"], ["cup"], ["pot"], ["pot"]]
    assert offered(server, **request, visitor_id="w") == ["cup"]
    hot = server.engine.hot
    wait_until(lambda: server.call(hot.get("penchant:done:offer-counts")))
    server.call(hot.delete(["penchant:offered:slot/v:v", "penchant:offered:slot/v:w", "penchant:done:offer-counts"]))
    wait_until(lambda: server.call(hot.get("penchant:done:offer-counts")))
    assert [offered(server, **request, visitor_id=visitor) for visitor in "vww"] == [["jam"], ["cup"], ["pot"]]


def test_simultaneous_requests_of_one_visitor_share_a_cap(both_storages, server, shop):
    shop.slot(cap={"times": 2})
    server.decide()
    [key] = server.engine.snapshot.configuration.keys

    async def race():
        request = DecisionRequest(session_id="s", placement="slot", cart=["tea"], limit=1)
        return await asyncio.gather(*(decide(server.engine, key, request) for _ in range(8)))

    given = [offer["item"] for decision in server.call(race()) for offer in decision["offers"]]
    assert sorted(given) == sorted(["cup", "pot", "jam", "milk"] * 2)


def test_a_cap_lifts_as_its_window_moves_on():
    counts, cap = {"cup": [(0, ""), (1000, ""), (2000, "")]}, FrequencyCap(times=2, hours=1)
    assert [used_up(counts, cap, now) for now in (4599, 4601)] == [["cup"], []]


def test_a_listing_has_the_fields_of_an_item_in_order():
    assert Listing._fields == (*Item.model_fields, "added")
