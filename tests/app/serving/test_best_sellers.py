"""Best-sellers follow live sales."""

from datetime import UTC, datetime, timedelta

import pytest

from penchant.serving.best_sellers import LiveBestSellers, count_sales
from penchant.serving.catalogue import Catalogue
from penchant.storage.orders import Sale
from penchant_models import baskets
from penchant_models.offers import Shopper
from tests.journals import lines
from tests.shop import BASKETS, basket_scorer

NOW = datetime(2027, 1, 1, tzinfo=UTC)


def sold(*items, minutes_ago=0, address=None):
    return Sale(NOW - timedelta(minutes=minutes_ago), "browser" if address else "server", address, None, lines(*items))


def best(sales, scorer=None):
    live = LiveBestSellers(scorer or basket_scorer(), count_sales(sales, NOW), Catalogue())
    return {offer.item: offer.score for offer in live.offers(Shopper())}


def test_a_busy_shops_list_turns_within_the_hour_and_a_quiet_ones_keeps_its_order():
    today = [sold("Umbrella" if step < 300 and step % 2 else "b0", minutes_ago=step / 5) for step in range(5000)]
    shares = best(today)
    assert list(shares)[:2] == ["b0", "Umbrella"]
    assert 0.1 < shares["Umbrella"] < 0.5
    quiet = [sold("b7" if day < 2 else "tea", minutes_ago=day * 480) for day in range(20)]
    assert list(best(quiet))[:2] == ["tea", "cup"]
    assert count_sales(quiet[1:], NOW) is None


def test_steady_sales_give_each_item_its_share():
    assert best([sold(*basket) for basket in BASKETS])["tea"] == pytest.approx(120 / len(BASKETS))


def test_no_fee_ignored_item_or_browsers_invention_gets_in_and_no_one_address_decides():
    flood = [sold("b7", address="one")] * 900
    shares = best([*(sold("made-up", address=f"a{n}") for n in range(50)), *[sold("UK Postage", "new")] * 50, *flood])
    assert next(iter(shares)) == "new"
    assert shares["b7"] < shares["tea"]
    assert not {"made-up", "UK Postage"} & set(shares)
    ignoring = baskets.fit(BASKETS, baskets.BasketsConfig(min_support=0.2, ignore=["b0"])).scorer
    assert "b0" not in best([sold("b0")] * 100, ignoring)


def test_a_server_offers_what_sells_now_by_any_rule_until_it_is_refunded(both_storages, server, shop):
    def first(**request):
        return server.decide(limit=1, **request)["offers"][0]["item"]

    def shares():
        return [(offer["item"], offer["score"]) for offer in server.decide(limit=20)["offers"]]

    shop.baskets()
    shop.items(fan={"price": 5, "margin": 0.5}, tea={"price": 5, "margin": 0.5})
    shop.slot(rank_by="profit", max_price=9)
    trained = shares()
    assert trained[:2] == [("cup", pytest.approx(120 / len(BASKETS))), ("tea", trained[0][1])]  # a tie goes by id
    orders = [{"id": f"o{number}", "session_id": f"s{number}"} for number in range(40)]
    server.events(*(order | {"type": "purchase", "value": 5, "items": [{"item": "fan"}]} for order in orders))
    server.call(server.engine.watcher.count_sales())
    assert [first(), first(placement="slot"), first(cart=["tea"])] == ["fan", "fan", "cup"]
    shop.items(tea={"price": 9, "margin": 0.9})
    assert first(placement="slot") == "tea"
    server.events(*({"type": "refund", "order_id": order["id"], "session_id": order["session_id"]} for order in orders))
    server.call(server.engine.watcher.count_sales())
    assert shares() == trained
