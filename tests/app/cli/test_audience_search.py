"""Finding, measuring and exporting audiences, by command and over HTTP."""

import json
import sqlite3
from contextlib import closing

import pytest

from penchant_models.audiences.rule import Rule
from penchant_models.simulated.bookings import simulate_bookings
from tests.node import run_node
from tests.shop import Shop

pytestmark = pytest.mark.usefixtures("shared_fits")

BOOKINGS = simulate_bookings(4000).drop("cab", "experience")
FAMILIES = {
    "any": [
        {
            "all": [
                {"feature": "Party_Size", "op": ">=", "value": 3},
                {"feature": "trip_length", "op": ">=", "value": 7},
            ]
        }
    ]
}


@pytest.fixture
def hotel(cli, settings, tmp_path):
    BOOKINGS.write_csv(tmp_path / "bookings.csv")
    return cli.json("train", "propensity", tmp_path / "bookings.csv", "--target", "hotel", "--depth", 3)


def saved(cli):
    return {audience["name"]: audience["rule"] for audience in cli.json("audiences", "list")}


def test_a_found_audience_is_saved_measured_and_exported(cli, both_storages, hotel):
    found = cli.json("audiences", "find", "hotel", "--reach", 0.13)
    assert (found["name"], saved(cli)["hotel-top-13"]) == ("hotel-top-13", found["rule"])
    assert found["rate_low"] < 0.6 < found["rate_high"]  # the planted rate of family holidays
    measured = cli.json("audiences", "measure", "hotel", "hotel-top-13")
    assert [measured[key] for key in ("reach", "rate", "lift")] == [found[key] for key in ("reach", "rate", "lift")]

    database = sqlite3.connect(":memory:")
    BOOKINGS.to_pandas().to_sql("bookings", database, index=False)
    query = cli("audiences", "export", "hotel-top-13", "--as", "sql", "--dialect", "sqlite", "--table", "bookings")
    rule = Rule.model_validate(found["rule"])
    expected = [tuple(row.values()) for row in BOOKINGS.to_dicts() if rule.matches(row)]
    assert database.execute(query.stdout).fetchall() == expected
    database.close()
    assert json.loads(cli("audiences", "export", "hotel-top-13", "--as", "jsonlogic").stdout)


def test_exports_read_the_training_tables_columns_and_the_web_sdks_paths(cli, installation):
    shop = Shop(installation)
    shop.propensity()
    tests = [("Trip_Days", ">=", 7), ("session.events.view", ">", 2), ("party", ">", 1)]
    shop.site([{"name": "a", "rule": {"any": [{"all": [{"feature": f, "op": o, "value": v} for f, o, v in tests]}]}}])
    rows = [(2, "2027-01-01", "2027-01-08", 3), (2, "2027-01-02", "2027-01-08", 3), (2, "2027-01-01", "2027-02-01", 2)]
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE visitors (Party, leaves, returns, views)")
        database.executemany("INSERT INTO visitors VALUES (?, ?, ?, ?)", rows)
        exported = cli.json("audiences", "export", "a", "--as", "sql", "--dialect", "sqlite")
        assert (database.execute(exported["text"]).fetchall(), exported["notes"]) == (rows[:1], [])

    web_sdk = ["audiences", "export", "a", "--xdm", "_acme.trip", "--read", "session.events.view=web.views", "--as"]
    script, steps = cli.json(*web_sdk, "profile-script"), cli.json(*web_sdk, "steps")["text"]
    sent = {"_acme.trip.Trip_Days": "7", "web.views": "3", "_acme.trip.party": "2"}
    visitors = [sent, {feature: 9 for feature, *_ in tests}]
    assert run_node("profile_scripts.js", {"scripts": [script["text"]], "visitors": visitors}) == [[0], []]
    assert "works out Trip_Days as" in script["notes"][0]
    assert all(f'"{path}" is greater' in steps for path in sent)
    assert "no feature 'nights'" in cli(*web_sdk, "steps", "--read", "nights=n", status=2).stderr


def test_an_audience_in_use_changes_only_when_asked(cli, hotel, tmp_path):
    find = ["audiences", "find", "hotel", "--name", "keen"]
    cli(*find, "--no-save")
    assert "keen" not in saved(cli)
    first = cli.json(*find)["rule"]
    site = tmp_path / "site.toml"
    site.write_text('[[placements]]\nname = "hero"\nexperiences = [{name = "a", audience = "keen"}, {name = "b"}]')
    cli("apply", site)
    assert cli.json(*find)["rule"] == first
    assert "used by hero" in cli(*find, "--reach", 0.25, status=2).stderr
    assert saved(cli)["keen"] == first
    assert "replaces its earlier rule" in cli(*find, "--reach", 0.25, "--replace").stdout
    assert saved(cli)["keen"] != first


def test_refusals_name_their_cause_and_save_nothing(cli, hotel):
    before = saved(cli)
    noise = [word for name in ("trip_length", "party_size", "days_to_travel") for word in ("--without", name)]
    for arguments, status, cause in [
        (["find", "hotel", *noise], 3, "No audience of 10.0%"),
        (["find", "hotel", "--reach", 10], 2, "--reach"),
        (["find", "hotel", "--without", "nights"], 2, "no feature 'nights'"),
        (["find", "hotels"], 2, "hotel"),
        (["measure", "hotel"], 2, "either"),
        (["measure", "hotel", "--rule", "{"], 2, "JSON"),
        (["measure", "hotel", "--rule", json.dumps(FAMILIES).replace("trip_length", "cart.size")], 2, "cart.size"),
        (["export", "nobody", "--as", "sql"], 2, "no audience 'nobody'"),
    ]:
        assert cause in cli("audiences", *arguments, status=status).stderr
    assert saved(cli) == before


def test_the_api_finds_measures_and_exports_what_the_server_then_decides(hotel, server):
    found = server.admin.post("/models/hotel/audiences/find", json={"reach": 0.13, "name": "keen"}, timeout=60).json()
    server.catch_up()
    rule = Rule.model_validate(found["rule"])
    visitors = BOOKINGS.drop("hotel").head(40).to_dicts()
    decided = [server.decide(session_id=f"s{at}", features=row)["audiences"] for at, row in enumerate(visitors)]
    assert ["keen" in audiences for audiences in decided] == [rule.matches(row) for row in visitors]

    def measure(rule):
        return server.admin.post("/models/hotel/audiences/measure", json={"rule": rule}, timeout=60)

    assert measure(FAMILIES).json()["lift_low"] > 2
    top = hotel["segments"][0]
    segment = {"any": [{"all": [{"feature": "segment.hotel", "op": "in", "value": [top["name"]]}]}]}
    assert measure(segment).json()["rate"] == pytest.approx(top["rate"])
    assert measure({"any": []}).status_code == 422

    server.admin.put("/audiences/top", json={"name": "top", "rule": segment}).raise_for_status()
    exported = server.admin.get("/audiences/top/export", params={"as": "profile-script"}).json()
    assert 'mbox.param("segment.hotel")' in exported["text"]
    assert "Penchant works out segment.hotel" in exported["notes"][0]
    assert server.admin.get("/audiences/top/export", params={"as": "xml"}).status_code == 422
    assert server.admin.get("/audiences/nobody/export", params={"as": "sql"}).status_code == 404
