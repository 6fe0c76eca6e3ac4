import json
from datetime import UTC, datetime

import polars as pl
import pytest
import sqlalchemy as sa

from penchant.operations import people
from penchant.storage.decisions import decisions
from penchant.storage.metadata import Moment
from penchant.storage.traits import customer_traits, hold
from tests.app.api.test_access import token
from tests.app.webhooks.test_incoming import identify, segment
from tests.shop import audience

CUSTOMERS = """Customer ID;Stay;party;channel;leaves;returns;tier
007;25;1;Web;31.01.2027;14.02.2027;platinum
8.0;2,5;4;App;01.02.2027;;tin
"""


@pytest.fixture(autouse=True)
def _segment_secret(monkeypatch, _own_installation):
    monkeypatch.setenv("PENCHANT_SEGMENT_SECRET", "shared secret")


@pytest.fixture
def imported(cli, server, tmp_path):
    def load(text=CUSTOMERS, *options, status=0):
        (tmp_path / "customers.csv").write_text(text)
        said = cli("customers", "import", tmp_path / "customers.csv", *options, status=status)
        server.catch_up()
        return said

    return load


def traits_of(server):
    return {
        row.customer_id: {k: v for k, v in row.traits.items() if v is not None} for row in server.rows(customer_traits)
    }


@pytest.mark.usefixtures("both_storages")
def test_a_customer_scores_live_as_their_row_does_in_a_file(cli, server, shop, imported, tmp_path):
    shop.propensity()
    shop.propensity("seats", "seat")
    stranger = server.decide(customer_id="007")["propensity"]["bags"]["score"]  # the profile is now in the hot store
    imported()
    rows = pl.read_csv(tmp_path / "customers.csv", separator=";", infer_schema=False).with_columns(views=0)
    rows.write_csv(tmp_path / "rows.csv", separator=";")
    cli("score", "bags", "seats", tmp_path / "rows.csv", "--out", tmp_path / "scored.csv")
    batch = pl.read_csv(tmp_path / "scored.csv")
    live = [server.decide(customer_id=customer)["propensity"] for customer in ("007", "8")]
    for model in "bags", "seats":
        assert [answers[model]["score"] for answers in live] == batch[f"score_{model}"].to_list()
        assert [answers[model]["segment"] for answers in live] == batch[f"segment_{model}"].to_list()
    assert batch["score_bags"][0] > 0.6 > 0.3 > batch["score_bags"][1]
    assert stranger != batch["score_bags"][0]


def test_the_session_outranks_a_trait_and_the_journal_keeps_what_was_used(server, shop, imported):
    shop.propensity()
    imported()
    assert server.decide(session_id="s", customer_id="007", features={"STAY": 2})["propensity"]["bags"]["score"] < 0.3
    imported("customer_id,party\n007,5\n")
    server.decide(session_id="s", customer_id="007")
    first, second = (row.features for row in sorted(server.rows(decisions), key=lambda row: row.at))
    assert (first["stay"], first["party"], first["leaves"], second["party"]) == (2, 1, "2027-01-31", 5)
    assert "tier" not in first


@pytest.mark.usefixtures("both_storages")
def test_of_a_file_a_tool_and_the_admin_api_the_latest_word_stands(server, shop, imported):
    shop.site([audience("gold", "tier", "in", ["gold"])])
    segment(server, identify(0, "c", tier="tin", city="Oslo", age=40))
    imported("customer_id,tier,age\nc,gold,\n")
    segment(server, identify(5, "c", tier="late", city="Bergen"))
    assert traits_of(server) == {"c": {"tier": "gold", "city": "Bergen"}}
    assert server.decide(customer_id="c")["audiences"] == ["gold"]
    reply = server.admin.post("/customers", json=[{"customer_id": "c", "traits": {"Tier": None, "age": 41}}])
    assert reply.json() == {"customers": 1, "left_out": 0}
    assert traits_of(server) == {"c": {"city": "Bergen", "age": 41}}
    assert server.decide(customer_id="c")["audiences"] == []


def test_a_browser_is_decided_by_traits_and_shown_none(server, shop, imported):

    shop.propensity()
    shop.site([audience("platinum", "tier", "in", ["platinum"]), audience("web", "channel", "in", ["Web"])])
    imported()
    browser = server.browser()
    asked = {"features": {"channel": "Web"}, "explain": True, "consent": True}
    trusted = server.decide(customer_id="007", **asked)
    shown = server.decide(browser, customer_token=token(browser, "007"), **asked)
    assert trusted["audiences"] == ["platinum", "web"]
    assert shown["propensity"]["bags"]["score"] == trusted["propensity"]["bags"]["score"]
    assert (shown["audiences"], shown["propensity"]["bags"]["segment"]) == (["web"], None)
    assert {reason["value"] for reason in shown["propensity"]["bags"]["reasons"]} == {"Web", 0, None}


def test_traits_are_exported_and_erased_with_the_customer_and_do_not_come_back(server, imported):
    imported()
    assert people.export(server.installation, "customer", "007").rows["customer_traits"][0]["traits"]["stay"] == 25
    people.erase(server.installation, "customer", ["007"])
    assert "erased" in imported().stdout
    assert list(traits_of(server)) == ["8"]


def test_rows_that_repeat_a_customer_are_named_and_a_bad_file_stores_nothing(server, imported):
    assert "too long" in imported(f"customer_id,age\na,1\n{'b' * 201},2\n", status=2).stderr
    assert "1 to 500" in imported("customer_id,age\na,1\n", "--drop", "age", status=2).stderr
    assert traits_of(server) == {}
    assert "They differ in coupon." in imported("id,age,coupon\na,1,x\na,1,y\n,2,z\n").stdout
    assert traits_of(server) == {"a": {"age": 1, "coupon": "y"}}


@pytest.mark.unmigrated
def test_traits_of_the_first_schema_keep_their_values_and_times(both_storages, installation):
    then = datetime(2026, 5, 1, 12, tzinfo=UTC)
    facts = {"traits.loyalty.tier": '"gold"', "traits.gone": "null", "audiences.vip": "true"}
    rows = [("ann", name, value, then, then) for name, value in facts.items()] + [
        ("bob", "traits.a", "1.5", then, then)
    ]
    columns = (
        *map(sa.column, ["customer_id", "name", "value"]),
        sa.column("at", Moment),
        sa.column("reported_at", Moment),
    )
    with installation.database.as_of("0001") as connection:
        connection.execute(sa.table("customer_traits", *columns).insert().values(rows))
    with installation.database.write() as connection:
        assert hold(connection, ["ann", "bob"], then) == {
            "ann": {name: (json.loads(value), then) for name, value in facts.items()},
            "bob": {"traits.a": (1.5, then)},
        }
