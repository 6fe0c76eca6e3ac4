"""Candidates, filters on attributes, a limit for each category, and causes by name. One shop serves all the cases."""

import random

import pytest

from penchant.domain.catalogue import Item
from penchant.domain.filters import ItemFilter
from penchant.serving.catalogue import Catalogue
from penchant.serving.sieves import ListSieve
from penchant_models.offers import ItemCodes
from tests.shop import BASKETS


def where(*conditions):
    return {"any": [{"all": [dict(zip(("feature", "op", "value"), each, strict=True)) for each in conditions]}]}


def offered(server, client=None, **request):
    return [offer["item"] for offer in server.decide(client, **request)["offers"]]


@pytest.fixture
def stocked(shop):
    shop.baskets()
    shop.items(
        tea={"name": "Green tea", "price": 5, "attributes": {"brand": "Leaf"}},
        cup={"category": "China", "price": 3, "attributes": {"brand": "Clay", "routes": ["LHR", "JFK"], "cost": 1}},
        pot={"category": "china", "price": 30, "attributes": {"brand": "leaf", "routes": "JFK"}},
        jam={"category": "Food", "price": 4, "stock": 0},
        milk={"category": "Food", "price": 1},
        b0={"category": "Food"},
        b6={"category": "Toys", "price": 2, "attributes": {"brand": "LEAF"}},
    )


def test_candidates_are_ranked_and_only_the_last_filter_removes_any(server, shop):
    assert offered(server, candidates=["b", "a", "B", 7]) == ["b", "a", "7"]
    shop.baskets()
    shop.items(jam={"stock": 0})
    own = ["new-2", "b3", "milk", "jam", "new-1", "tea", "b1", "POT", "b7", "b2"]
    offers = server.decide(candidates=own, cart=["tea"])["offers"]
    assert [offer["item"] for offer in offers] == ["pot", "milk", "b1", "b2", "b3", "b7", "new-2", "new-1"]
    assert [offer["source"] for offer in offers[1:3] + offers[-1:]] == ["baskets", "best-sellers", "candidates"]
    assert offered(server, candidates=own, cart=["tea"], limit=1) == ["pot"]
    assert offered(server, candidates=[]) == []
    assert len(offered(server, candidates=list(range(300)), limit=200)) == 200
    assert server.decide(limit=200, status=422)["field"] == "limit"

    shop.slot(sources=["baskets"], pinned=["b2", "gift"])
    expected = ["b2", "pot", "milk", "b3", "b1", "b7", "new-2", "new-1"]
    assert offered(server, placement="slot", candidates=own, cart=["tea"]) == expected
    shop.site(placements=[{"name": "plain", "experiences": [{"name": "usual"}]}])
    assert offered(server, placement="plain", candidates=own[:5]) == ["new-2", "b3", "milk", "new-1"]


def test_a_request_or_an_experience_filters_by_attributes_the_pages_item_and_the_visitor(server, shop, stocked):
    cases = [
        (where(("Category", "in", ["CHINA"])), ["cup", "pot"]),
        (where(("brand", "in", "$viewing.brand")), ["pot", "b6"]),
        (where(("brand", "not_in", ["$viewing.Brand"])), ["cup"]),
        (where(("price", "<", "$viewing.price"), ("item", "not_in", ["Cup"])), ["milk", "b6"]),
        (where(("routes", "in", "$route")), ["cup"]),
        (where(("brand", "in", "$cart.brand")), []),
        (where(("routes", "not_in", "$unsent")), []),
    ]
    for rule, expected in cases:
        visit = {"viewing": "tea", "features": {"Route": "lhr"}}
        shop.slot(filter=rule)
        assert offered(server, **visit, filter=rule) == offered(server, **visit, placement="slot") == expected
    assert offered(server, cart=["b6", "tea"], filter=cases[5][0]) == ["pot"]
    assert server.decide(features={"route": "LHR", "ruote": 1}, filter=cases[4][0])["unknown_features"] == ["ruote"]

    shop.items(pot={"attributes": {"brand": None}}, b1={"attributes": {"brand": "Leaf"}})
    shop.slot(filter=cases[1][0], pinned=["milk", "cup"])
    assert offered(server, viewing="tea", placement="slot") == ["milk", "cup", "b1", "b6"]
    assert offered(server, viewing="tea", placement="slot", filter=where(("price", ">", 1))) == ["cup", "b6"]
    turned_away = server.admin.post("/preview", json={"viewing": "tea", "placement": "slot"}).json()["turned_away"]
    assert turned_away["pot"] == "outside the filter"


def test_a_filter_that_cannot_hold_or_would_tell_a_browser_secrets_is_refused(server, stocked):
    assert "brand" in server.decide(filter=where(("brnad", "in", ["x"])), status=422)["detail"]
    for bad in where(("brand", "in", "Leaf")), where(("brand", "in", "$customer.value_bin")), {"any": []}:
        assert server.decide(filter=bad, status=422)["field"].startswith("filter")
    browser = server.browser(assume_consent=True)
    for secret in ("cost", "<", 2), ("margin", ">", 0), ("price", ">", "$viewing.cost"), ("price", "in", "$cart.cost"):
        assert "browser cannot" in server.decide(browser, filter=where(secret), status=422)["detail"]
    by_route = {"session_id": "s", "filter": where(("routes", "in", "$route"))}
    assert offered(server, **by_route, features={"route": "LHR"}) == ["cup"]
    assert offered(server, browser, **by_route) == []
    assert offered(server, browser, **by_route, features={"route": "LHR"}) == ["cup"]


def test_a_list_has_so_many_of_one_category_and_names_its_causes(server, shop, stocked, monkeypatch):
    shop.slot(max_per_category=1)
    for patience in 30, 1:
        monkeypatch.setattr("penchant.serving.last_filter.ASK_ANEW_AFTER", patience)
        assert offered(server, cart=["tea"], placement="slot") == ["cup", "milk", "b1", "b2", "b3"]
        assert offered(server, cart=["tea"], max_per_category=1, limit=2) == ["cup", "milk"]
    [offer] = server.decide(cart=["tea"], limit=1)["offers"]
    assert (offer["because"], offer["because_names"]) == (["tea"], ["Green tea"])


@pytest.mark.parametrize("kind", ["baskets", "recommender"])
def test_without_a_catalogue_items_have_the_names_that_orders_give_them(server, cli, tmp_path, kind):
    lines = (f"{order},{item},A {item}" for order, basket in enumerate(BASKETS) for item in basket)
    (tmp_path / "orders.csv").write_text("\n".join(["order_id,sku,description", *lines]))
    cli("train", kind, tmp_path / "orders.csv", *(["--method", "best_sellers"] if kind == "recommender" else []))
    server.catch_up()
    [offer] = server.decide(cart=["test"], limit=1)["offers"]
    assert offer["name"] == f"A {offer['item']}"
    assert offer.get("because_names") == (["A test"] if kind == "baskets" else None)


def test_a_sieve_passes_just_what_the_rule_matches_once_its_columns_are_full(monkeypatch):
    monkeypatch.setattr("penchant_models.offers.ITEMS_A_STEP", 6)
    draw, values = random.Random(1), [None, 1, 2.5, "2.50", "1", True, "yes", "A", " a", ["a", "b"], [], [1, "c"], ""]
    items = [Item(item=str(n), attributes={"x": draw.choice(values), "y": draw.choice(values)}) for n in range(100)]
    catalogue = Catalogue.of((item.item, *item.model_dump().values()) for item in items)
    codes, expected = ItemCodes({item.item: code for code, item in enumerate(items)}, len(items)), []
    tests = [(op, [level]) for op in ("in", "not_in") for level in ("a", 1, True, "c")] + [(">", 1), ("<=", 1)]
    for attempt in range(60):
        clauses = [where(*((name, *draw.choice(tests)) for name in draw.choice(["xy", "x"])))["any"][0] for _ in "12"]
        rule = ItemFilter.model_validate({"any": clauses})
        flags = ListSieve(catalogue, None, [rule.bound(str)], None, False).flags(codes).tolist()
        expected = [rule.matches(item.attributes) for item in items]
        assert all(flag >= passes for flag, passes in zip(flags, expected, strict=True))
        assert attempt < 10 or flags == expected
