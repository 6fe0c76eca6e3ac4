from datetime import timedelta

import polars as pl
import pytest
from sqlalchemy import delete, update

from penchant.domain.placements import Site
from penchant.operations import site
from penchant.storage.decisions import decisions
from penchant.storage.events import events
from penchant.storage.results import hourly

LONG_STAY = {"any": [{"all": [{"feature": "nights", "op": ">", "value": 19}]}]}
EXTRAS = {"name": "extras", "audience": "long-stay", "offers": {"pinned": ["Bag"]}}
SITE = {
    "audiences": [{"name": "long-stay", "rule": LONG_STAY}],
    "placements": [
        {"name": "summary", "holdback": 0, "experiences": [EXTRAS, {"name": "usual"}]},
        {"name": "footer", "experiences": [{"name": "links"}]},
    ],
}
BAG_AND_MEAL = [{"item": "bag", "quantity": 2, "price": 30}, {"item": "meal", "price": 9}]


@pytest.fixture
def shop(both_storages, installation, server):
    """One visitor clicks a bag and buys; one buys without a click; one is shown the usual page and leaves."""
    site.apply(installation, Site.model_validate(SITE))
    server.catch_up()
    for session, nights in [("clicks", 21), ("buys", 30), ("leaves", 2)]:
        decision = server.decide(session_id=session, placement="summary", features={"nights": nights})
        about = {"session_id": session, "decision_id": decision["decision_id"]}
        server.events({"type": "display", **about}, {"type": "display", **about})
        if session == "clicks":
            server.events({"type": "click", "items": [{"item": "Bag"}], **about})
        server.decide(session_id=session, placement="footer")
    server.events({"type": "purchase", "session_id": "clicks", "items": BAG_AND_MEAL})
    server.events({"type": "purchase", "session_id": "buys", "value": 5})
    return server


def figures(shop, **question):
    results = shop.admin.get("/results", params=question).raise_for_status().json()
    return {(result.pop("placement"), result.pop("name")): list(result.values()) for result in results}


def test_each_purchase_is_credited_once(shop):
    # Decisions, sessions, displays, clicks, conversions, revenue.
    assert figures(shop, by="experience") == {
        ("footer", "links"): [3, 3, 0, 0, 1, 5],
        ("summary", "extras"): [2, 2, 2, 1, 1, 69],
        ("summary", "usual"): [1, 1, 1, 0, 0, 0],
    }
    assert figures(shop, by="source") == {
        ("summary", "pinned"): [2, 2, 2, 1, 1, 60],
        (None, "unattributed"): [0, 0, 0, 0, 1, 14],
    }
    by_day = figures(shop, by="day", placement="summary")  # two, if midnight fell among the visits
    assert {day for _, day in by_day} <= {f"{row.at:%F}" for row in shop.rows(decisions) + shop.rows(events)}
    assert [*map(sum, zip(*by_day.values(), strict=True))] == [3, 3, 3, 1, 1, 69]


def test_hours_that_are_added_up_give_the_same_figures_without_the_journal(shop, installation):
    groupings = ["placement", "experience", "segment", "source", "day"]
    from_the_journal = [figures(shop, by=by) for by in groupings]
    assert all(from_the_journal)
    for _ in range(2):
        shop.close_the_hour()
    with installation.database.write() as connection:
        connection.execute(delete(decisions))
    assert [figures(shop, by=by) for by in groupings] == from_the_journal


def test_a_session_that_spans_hours_counts_once(shop, installation):
    with installation.database.write() as connection:
        for table, moments in ((decisions, ["at"]), (events, ["at", "received_at"])):
            connection.execute(update(table).values(dict.fromkeys(moments, installation.now() - timedelta(hours=3))))
    hourly.add_up(installation.database, installation.settings, installation.now())
    shop.decide(session_id="leaves", placement="footer")
    assert figures(shop, by="placement")["footer", "footer"][:2] == [4, 3]


def test_the_journal_is_exported_a_row_each(shop, cli, tmp_path):
    cli("events", "export", "--out", tmp_path / "events.csv")
    events = pl.read_csv(tmp_path / "events.csv")
    assert (events["id"].n_unique(), events["value"].sum()) == (9, 74)
    assert cli.json("events", "export", "--decisions", "--out", tmp_path / "decisions.xlsx")["rows"] == 6
