import polars as pl
import pytest

from tests.journals import train, visits, write_sessions
from tests.shop import Shop, audience

pytestmark = pytest.mark.usefixtures("shared_fits")


def test_any_audience_is_measured_by_group_or_the_reason_is_given(installation, cli):
    """Everyone with a party of 4 is in the group `family`, and so are a third of the rest."""
    family = (pl.col("party") == 4) | (pl.int_range(pl.len()) % 3 == 0)
    rows = visits(6000).with_columns(Home=pl.when(family).then(pl.lit("family")).otherwise(pl.lit("single")))
    train(installation, "propensity", rows, target="bag", depth=2, segments=2, sensitive=["home"])
    rules = [("big", "Party", ">", 3), ("keen", "score.bag", ">", 0.3), ("full", "cart.size", ">", 2)]
    Shop(installation).site([audience(*rule) for rule in (*rules, ("nobody", "party", ">", 9))])

    def audit():
        found = cli.json("audit", "groups", "bag")
        return found, {a["audience"]: {g["group"]: g for g in a["groups"]} for a in found["audiences"]}

    found, shares = audit()
    assert found["columns"][0]["proxies"][0]["feature"] == "party"
    assert shares["big"]["family"]["of_audience"]["value"] == 1
    assert shares["big"]["family"]["reach"]["value"] == pytest.approx(0.5, abs=0.05)
    assert shares["keen"]["family"]["of_audience"]["value"] == pytest.approx(0.5, abs=0.07)
    assert shares["nobody"] == {}
    assert found["notes"][0].startswith("full cannot be measured by Home")

    in_full = pl.when(pl.col("Home") == "single").then(pl.lit(["full"])).otherwise(pl.lit([], pl.List(pl.String)))
    write_sessions(installation, rows.head(200).with_columns(audiences=in_full))
    found, shares = audit()
    assert (shares["full"]["single"]["of_audience"]["value"], found["notes"]) == (1, [])
    assert "recent sessions" in cli("audit", "groups", "bag", "--audience", "full").stdout


def test_the_log_is_filtered_and_read_in_pages(both_storages, installation, cli):
    Shop(installation).site([audience(name, "party", ">", 1) for name in ("a_1", "ab1", "A_2", "a_3")])
    newest, older = cli.json("audit", "log", "--subject", "a_", "--limit", 2)
    assert [(e["actor"], e["action"], e["subject"]) for e in (newest, older)] == [
        ("tester", "add audience", "a_3"),
        ("tester", "add audience", "A_2"),
    ]
    assert [e["subject"] for e in cli.json("audit", "log", "--subject", "a_", "--before", older["id"])] == ["a_1"]
