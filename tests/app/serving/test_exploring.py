"""A few visitors' lists are shuffled among good candidates, with each chance journalled."""

from collections import Counter
from datetime import UTC, datetime

import orjson
import pytest

from penchant.domain.decisions import DecisionRequest
from penchant.domain.placements import Placement
from penchant.domain.versions import Version
from penchant.serving.catalogue import Catalogue
from penchant.serving.choice import choose
from penchant.serving.decide import journal_entry
from penchant.serving.facts import Visitor
from penchant.serving.sessions import Session, change_by_request
from penchant.serving.snapshot import Configuration, LiveModel, Snapshot
from penchant.storage.decisions import decisions
from tests.shop import basket_scorer


def journalled(visitors, offers, limit, catalogue=None, consents=True, **placement):
    """Each visitor's offers for a cart of tea, as the journal gets them."""
    slot = Placement(name="slot", experiences=[{"name": "usual", "offers": offers}], **placement)
    version = Version.model_construct(id=1, name="baskets", kind="baskets", version=1, trained_at=datetime.now(UTC))
    model = LiveModel(version, "1", basket_scorer())
    snapshot, catalogue = Snapshot(Configuration(revision=0, placements=[slot]), [model]), catalogue or Catalogue()
    for number in range(visitors):
        request = DecisionRequest(session_id=f"s{number}", placement="slot", cart=["tea"], limit=limit)
        visitor = Visitor(Session.after(change_by_request(request, None, 0)), 0, consents)
        choice = choose(snapshot, catalogue, request, visitor)
        yield orjson.loads(journal_entry(snapshot, request, visitor, choice, datetime.now(UTC), False).row)["offers"]


def test_each_item_is_shown_as_often_as_the_journal_says():
    offers = [offer for listed in journalled(2000, {}, 2, explore=0.4) for offer in listed]
    chances = {(offer["item"], offer["shown_chance"]) for offer in offers}
    assert chances == {("cup", 0.8), ("pot", 0.8), ("jam", 0.2), ("milk", 0.2)}
    counts = Counter(offer["item"] for offer in offers)
    assert {item: count / 2000 for item, count in counts.items()} == pytest.approx(dict(chances), abs=0.03)


def test_a_small_share_is_shuffled_by_default_and_none_without_consent():
    assert 0.008 < sum(offer["item"] != "cup" for [offer] in journalled(2000, {}, 1)) / 2000 < 0.022
    assert {offer["item"] for [offer] in journalled(20, {}, 1, consents=False, explore=1)} == {"cup"}


def test_shuffling_respects_pins_filters_the_order_of_sources_and_the_place_of_unpriced_items():
    def places(offers, limit):
        prices = {"cup": 1, "pot": 1, "jam": 9, "milk": 1, "b0": 1, "b1": 1}
        catalogue = Catalogue.of([(item, item, None, None, price, *[None] * 7) for item, price in prices.items()])
        lists = journalled(60, offers, limit, catalogue, explore=1)
        return [{offer["item"] for offer in place} for place in zip(*lists, strict=True)]

    rules = {"cup", "pot", "milk"}
    assert places({"pinned": ["z", "y"], "max_price": 5}, 6) == [{"z"}, {"y"}, rules, rules, rules, {"b0", "b1"}]
    assert places({"rank_by": "revenue"}, 5)[-1] == {*rules, "jam", "b0", "b1"}


def test_a_visitor_keeps_their_shuffled_list_and_is_told(both_storages, server, shop):
    shop.baskets()
    shop.site(placements=[{"name": "slot", "explore": 1, "experiences": [{"name": "usual", "offers": {}}]}])
    first, *reloads = (server.decide(placement="slot", cart=["tea"], limit=3, visitor_id="v") for _ in range(4))
    assert first["explored"]
    assert [reload["offers"] for reload in reloads] == [first["offers"]] * 3
    assert {offer["shown_chance"] for row in server.rows(decisions) for offer in row.offers} == {0.75}
