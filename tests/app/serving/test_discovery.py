"""Repeats and new items, and the catalogue's items that no model knows yet."""

from penchant.domain.catalogue import Item
from penchant.serving.catalogue import Catalogue
from penchant.serving.newcomers import FEW_LAUNCHES, welcome
from penchant_models import baskets
from penchant_models.offers import Shopper
from penchant_models.similar import SimilarConfig, fit
from tests.models.recommend.shop import aisle_of
from tests.models.recommend.shop import shop as order_lines
from tests.models.similar.test_similar import catalogue as texts
from tests.services import wait_until

AISLES = ["buns", "teas", "soaps", "nails", "socks", "paints", "seeds", "pens", "cheeses", "lamps", "ropes", "mugs"]


def test_a_shop_asks_for_repeats_or_new_items_and_launches_one(cli, server, shop, tmp_path):
    lines = order_lines(600, 60)
    lines.write_csv(tmp_path / "orders.csv")
    cli("train", "recommender", tmp_path / "orders.csv", "--method", "item_knn", "--similarity", "cosine", "--no-blend")
    shop.items(**{item: {"name": f"{AISLES[aisle_of(item)]} {item[-1] * 2}"} for item in lines["item"].unique()})
    server.catch_up()
    had = {*lines.filter(customer="customer-3")["item"], "a9-1", "gift"}
    server.events(
        {
            "type": "purchase",
            "session_id": "s",
            "customer_id": "customer-3",
            "items": [{"item": "a9-1"}, {"item": "gift"}],
        }
    )

    def offered(novelty, **request):
        shop.slot(novelty=novelty)
        request = {"placement": "slot", "customer_id": "customer-3", "limit": 40} | request
        return [
            offer["item"].lower() for offer in server.admin.post("/preview", json=request).json()["decision"]["offers"]
        ]

    bought = {item.lower() for item in had}
    assert set(offered("repeat")) == bought
    assert offered("repeat", customer_id="nobody") == []
    assert len(set(offered("new")) - bought) == 40
    assert [item in bought for item in offered("mix", limit=5)] == [False, True, False, True, False]
    shop.items(gift={"sensitive": True})
    assert "gift" not in offered("repeat")

    server.admin.post("/items", json=[{"item": "New", "name": "Mug 33"}]).raise_for_status()
    wait_until(lambda: server.decide(viewing="new")["offers"][0]["source"] == "recommender")
    on_its_page = server.decide(viewing="new")["offers"]
    assert [(aisle_of(offer["item"]), offer["because"]) for offer in on_its_page] == [(11, ["New"])] * 5
    assert "New" in [offer["item"] for offer in server.decide(viewing="A11-3")["offers"]]
    assert "New" in [offer["item"] for offer in server.decide(cart=["A11-0"], limit=10)["offers"]]
    assert "New" not in [offer["item"] for offer in server.decide(cart=["A2-0"], limit=9)["offers"]]

    # Rules that are ranked with best-sellers get their own model's, though the recommender stands before it.
    rules = baskets.fit(lines, baskets.BasketsConfig(order="order", item="item", max_length=2)).scorer
    shop.publish("baskets", "baskets", rules.save().to_bytes())
    shop.slot(rank_by="chance", sources=["baskets", "best-sellers"])
    last = server.decide(placement="slot", cart=["A2-0"], limit=20)["offers"][-1]
    assert (last["item"], last["score"], ()) in rules.best_sellers(Shopper(cart=["a2-0"]))


def listed(added, **items):
    rows = ((item, *Item(item=item, **fields).model_dump().values(), added) for item, fields in items.items())
    return Catalogue.of(rows)


def test_a_newcomer_follows_its_listing_and_dead_stock_gives_way():
    source = fit(texts("red mug", "blue mug", "oak desk", "pine desk"), SimilarConfig(id="id", text=("text",))).scorer
    catalogue = listed(1, **{f"dead{number}": {"name": "blue mug"} for number in range(100 * FEW_LAUNCHES)})

    def offers(viewing, news):
        catalogue.update(news)
        welcome({"similar": source}, catalogue)
        made = catalogue.newcomers[source].offers(source.offers, None, Shopper(viewing=viewing))
        return {offer.item: offer.score for offer in made}

    twin, dead = offers("i0", Catalogue()).values()
    assert dead == twin / 10
    assert offers("i0", listed(2, new={"name": "Blue mugs"})) == {"I1": twin, "new": twin}
    assert list(offers("new", Catalogue())) == ["I1", "I0"]
    assert list(offers("new", listed(2, new={"name": "oak desk"}))) == ["I2", "I3"]
    assert list(offers("i3", Catalogue())) == ["I2", "new"]
    assert list(offers("i3", listed(2, new={"name": "oak desk", "stock": 0}))) == ["I2"]
    assert list(offers("i3", listed(2, new={"name": "Oak postage", "category": "desk"}))) == ["I2"]
    assert list(offers("new", listed(2, new={"name": "oak desk"}, i2={"sensitive": True}))) == []
    assert offers("odd", listed(3, odd={"name": "flux capacitor"})) == {}
    variants = listed(4, green={"name": "green mug"}, white={"name": "white mug"})
    assert {"green", "white"} <= {*offers("i0", variants), *offers("i1", Catalogue())}
