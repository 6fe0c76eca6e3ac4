from dataclasses import replace
from datetime import timedelta

import polars as pl
import pytest

from penchant.api.drift import show_drift
from penchant.domain.errors import NotFound
from penchant.operations import drift
from tests.journals import ago, listen, train, visits, write, write_sessions
from tests.servers import ThreadServer
from tests.services import wait_until

pytestmark = pytest.mark.usefixtures("shared_fits")


@pytest.fixture(autouse=True)
def _model(installation):
    train(installation, "propensity", visits(3000), target="bag", depth=2, segments=2)


def test_each_episode_is_announced_once(installation, request):
    heard, start = listen(installation, request), ago(days=100)
    usual = visits(600, seed=1)
    odd = usual.with_columns(pl.col("Stay") % 5)
    episodes = []
    for step, frame in enumerate([usual, odd, odd, usual.head(5), odd, usual, odd]):
        then = start + timedelta(days=10 * step)
        write_sessions(installation, frame, then, prefix=f"{step}-")
        (report,) = drift.watch(replace(installation, now=lambda then=then: then + timedelta(days=2)))
        episodes.append(report.since and (report.since - start).days // 10)
    assert episodes == [None, 1, 1, 1, 1, None, 6]
    assert ["Stay has shifted" in event["reason"] for event in heard("model.drifted")] == [True, True]


def test_a_model_that_cannot_be_checked_does_not_stop_the_others(installation):
    write_sessions(installation, visits(300, seed=1))
    with pytest.raises(NotFound, match="deleted"):
        drift.watch(installation, ["deleted", "bag"])
    assert [report.model for report in drift.latest(installation)] == ["bag"]


def test_the_command_names_a_feature_that_is_never_sent_or_sent_late(installation, cli):
    write_sessions(installation, visits(300, seed=1).drop("Stay").with_columns(bag=False))
    printed = " ".join(cli("drift").stdout.split())
    assert "Pages never send Stay" in printed
    assert "no session has the outcome" in printed
    write(installation, [{"session_id": "s1", "sequence": 2, "at": ago(days=1), "features": {"stay": 3}}])
    (report,) = cli.json("drift", "bag")
    assert not report["features"][0]["never_sent"]
    assert any("Train with --placement" in note for note in report["notes"])
    assert "at most 365" in cli("drift", "--days", "nan", status=2).stderr


def test_a_server_checks_by_itself_and_shows_it_in_the_metrics(installation):
    assert drift.due(installation) == []
    write_sessions(installation, visits(300, seed=1).drop("Stay"))
    assert drift.due(installation) == ["bag"]
    with ThreadServer(installation) as server:
        wait_until(lambda: drift.latest(installation), 120)
        server.call(show_drift(server.engine))
        metrics = server.http.get("/metrics").text
        assert server.admin.get("/drift/bag", params={"days": 1}).json()["sessions"] == 0
    assert 'penchant_drifting{model="bag"} 1.0' in metrics
    assert 'penchant_drift_missing_ratio{feature="Stay",model="bag"} 1.0' in metrics
    assert drift.due(installation) == []
