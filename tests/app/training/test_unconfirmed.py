"""What browsers alone can teach a model."""

from datetime import timedelta
from types import SimpleNamespace

import polars as pl
import pytest

from penchant.operations import models
from penchant.training.unconfirmed import with_capped_values
from penchant_models.errors import NoSignal
from tests.journals import ago, lines, train, visits, write, write_sessions
from tests.shop import Shop

BASKETS = [["checked-bag", "seat"]] * 60 + [["hotel", "cab"]] * 60 + [["checked-bag"], ["hotel"], ["wifi"]] * 20
TEXT = "Visit evil.example"


def from_browsers(baskets, address=str, visitor=str, days=2):
    """Each order is a session's. By default it also has a visitor and an address of its own."""
    at, made, sent = ago(days=days).replace(hour=1), [], []
    for number, basket in enumerate(baskets):
        own = f"{days} {basket} {number}"
        who = {"session_id": own, "visitor_id": visitor(own), "address_hash": address(own)}
        made.append(who | {"at": at})
        report = {"caller": own, "reporter": "browser", "items": lines(*basket), "value": 10}
        sent.append(who | report | {"at": at + timedelta(seconds=number)})
    return made, sent


def notes(installation, name):
    return " ".join(models.stored(installation, name).origin.notes)


def baskets_with(installation):
    return dict(models.stored(installation, "baskets").rows("items", ["item", "count"]).iter_rows())


def test_text_that_only_browsers_pair_with_a_bag_is_never_offered(both_storages, cli, server):
    orders = [(number, item) for number, basket in enumerate(BASKETS) for item in basket]
    train(server.installation, "baskets", pl.DataFrame(orders, ["order", "item"], orient="row"))
    page = server.browser()
    for batch in "ab":
        sold = [
            {"type": "purchase", "session_id": f"{batch}{n}", "items": lines("checked-bag", TEXT)} for n in range(100)
        ]
        server.events(*sold, client=page, consent=True)
    write(server.installation, *from_browsers([["checked-bag", TEXT]] * 200))
    cli("models", "retrain", "baskets")
    server.catch_up()
    assert server.engine.snapshot.versions == {"baskets": 2}
    offered = [offer["item"] for offer in server.decide(cart=["checked-bag"], limit=100)["offers"]]
    assert sorted(offered) == ["cab", "hotel", "seat", "wifi"]
    assert "1 item that only browsers have named" in notes(server.installation, "baskets")


@pytest.mark.parametrize(
    ("both_storages", "same"), [("embedded", "address"), ("production", "visitor")], indirect=["both_storages"]
)
def test_a_site_that_reports_from_the_page_learns_but_one_sender_makes_no_best_seller(
    both_storages, installation, same
):
    write(installation, *from_browsers(BASKETS))
    with pytest.raises(NoSignal, match="penchant items import"):
        train(installation, "baskets", "journal")
    Shop(installation).items(**{item: {} for item in ("Checked-Bag", "seat", "hotel", "cab", "wifi", "spa")})
    write(installation, *from_browsers([["checked-bag", "spa"]] * 300, **{same: lambda _: "one"}, days=3))
    train(installation, "baskets", "journal")
    counts = baskets_with(installation)
    assert (counts["hotel"], counts["seat"]) == (80, 60)
    assert counts["spa"] == (5 if same == "address" else 8)  # half the square root of 300 addresses


def test_behind_an_unlisted_proxy_a_first_training_names_the_cause(installation):
    write(installation, *from_browsers(BASKETS, address=lambda _: "proxy"))
    with pytest.raises(NoSignal, match=r"175 of 180 orders .*PENCHANT_TRUSTED_PROXIES"):
        train(installation, "baskets", "journal")


def test_one_address_adds_few_sessions_to_a_propensity_model(both_storages, installation):
    write_sessions(installation, visits(600), ago(days=2).replace(hour=1))
    made, sent = from_browsers([["bag"]] * 400, address=lambda _: "one")
    for number, decision in enumerate(made):
        decision["features"] = {"stay": 1, "party": 1, "channel": "web"}
        decision["address_hash"] = "one" if number % 2 else None  # the others' sessions were begun by the back end
    write(installation, made, sent)
    train(installation, "propensity", "journal", target="bag", depth=2)
    assert "380 of 1,000 sessions" in notes(installation, "bag")
    scorer = models.stored(installation, "bag").scorer
    assert scorer.explain({"stay": 1}).score < scorer.explain({"stay": 25}).score


def test_only_a_browsers_extreme_order_is_capped_for_lifetime_value():
    run = SimpleNamespace(notes=[])
    orders = pl.DataFrame({"value": [*[50.0] * 30, 9000, 9000, None], "from_browser": [*[True] * 31, False, True]})
    assert with_capped_values(run, orders)["value"].tail(4).to_list() == [50, 50, 9000, None]
    assert run.notes == ["Capped the value of 1 extreme order from browsers at 50."]
