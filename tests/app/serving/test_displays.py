import polars as pl

from penchant.operations import people, results
from penchant.storage.displays import displays
from penchant.storage.events import events
from penchant.storage.outcomes import outcomes
from tests.journals import ago


def test_a_decisions_first_display_is_a_small_row_that_still_counts_as_an_event(both_storages, server, cli, tmp_path):
    who = {"session_id": "s", "visitor_id": "v"}
    first, second = (server.decide(**who)["decision_id"] for _ in range(2))
    shown = {"id": "a", "type": "display", "decision_id": first, **who}
    again, with_more = shown | {"id": "b"}, shown | {"id": "c", "decision_id": second, "value": 1}
    receipts = [server.events(*batch) for batch in ([shown, shown, again], [with_more, again, shown])]
    assert [(receipt["accepted"], receipt["duplicates"]) for receipt in receipts] == [(2, 1), (1, 2)]
    assert [row.decision_id for row in server.rows(displays)] == [first]
    assert [row.id for row in server.rows(events)] == ["b", "c"]

    assert sum(row.displays for row in results.results(server.installation, results.Question())) == 2
    assert server.admin.post("/preview", json={"session_id": "s"}).json()["facts"]["session.events.display"] == 3
    cli("events", "export", "--out", tmp_path / "events.csv")
    assert pl.read_csv(tmp_path / "events.csv").select("id", "type", "visitor_id", "items").rows() == [
        (event_id, "display", "v", "[]") for event_id in (first, "b", "c")
    ]
    with server.installation.database.read() as connection:
        assert [row.visitor_id for row in connection.execute(outcomes(["display"], ago(days=1)).select())] == ["v"] * 3
    assert people.erase(server.installation, "visitor", ["v"]).rows["displays"] == 1
    assert not server.rows(displays)
