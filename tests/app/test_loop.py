"""The whole loop, with simulated visitors who pass through a real server."""

from dataclasses import replace
from datetime import timedelta

import numpy as np

from penchant.operations import drift, models, training
from penchant.operations.training import Promotion
from tests.journals import lines, listen, train, visits
from tests.shop import audience

KEEN = {"Stay": 2, "party": 8, "channel": "web"}


def pass_through(server, visitors, prefix):
    """The pitch makes nearly everyone buy, which no model must take for their own inclination."""
    random, purchases = np.random.default_rng(1), []
    for number, features in enumerate(visitors.iter_rows(named=True)):
        buys, session = features.pop("bag"), f"{prefix}{number}"
        decision = server.decide(session_id=session, placement="summary", features=features)
        if buys or (decision["experience"]["name"] == "pitch" and random.random() < 0.9):
            purchases.append({"type": "purchase", "session_id": session, "items": lines("bag")})
    server.events(*purchases)


def answer(server, features):
    server.catch_up()
    return server.decide(features=features, consent=False)["propensity"]["bag"]


def test_a_shift_is_seen_learned_promoted_and_rolled_back(both_storages, installation, server, shop, request):
    heard = listen(installation, request)
    train(installation, "propensity", visits(1100), target="bag", depth=2, segments=2)  # the journal will outgrow it
    experiences = [{"name": "pitch", "audience": "long"}, {"name": "usual"}]
    shop.site([audience("long", "stay", ">", 20)], [{"name": "summary", "experiences": experiences, "holdback": 0.25}])
    tomorrow = replace(installation, now=lambda: installation.now() + timedelta(hours=25))

    pass_through(server, visits(300, seed=1), "before")
    (calm,) = drift.watch(tomorrow)
    assert (calm.sessions, calm.alarms, heard("model.drifted")) == (300, (), [])

    pass_through(server, visits(1300, seed=2, shifted=True), "after")
    drift.watch(tomorrow)
    drift.watch(tomorrow)
    (seen,) = server.admin.get("/drift").json()
    assert [feature["name"] for feature in seen["features"] if feature["drifted"]] == ["party"]
    assert any(alarm.startswith("Conversion") for alarm in seen["alarms"])
    assert [event["version"] for event in heard("model.drifted")] == [1]
    assert answer(server, KEEN)["score"] < 0.25

    assert training.retrain(tomorrow, "bag", Promotion(unattended=True)).version.live
    assert answer(server, KEEN)["score"] > 0.4
    assert answer(server, {"Stay": 28, "party": 1, "channel": "web"})["score"] < 0.45  # pitched, 92% of them bought

    assert server.admin.post("/models/bag/rollback").json()["paused"]
    assert answer(server, KEEN)["version"] == 1
    assert "rollback" in training.retrain(tomorrow, "bag", Promotion(unattended=True)).version.waiting
    assert not server.admin.post("/models/bag/resume").json()["paused"]
    assert [(v.version, v.state) for v in models.versions(installation)] == [
        (3, "waiting"),
        (2, "passed its gate"),
        (1, "live"),
    ]
    assert {(e["previous_version"], e["version"]) for e in heard("model.live")} == {(None, 1), (1, 2), (2, 1)}
    assert [event["version"] for event in heard("model.waiting")] == [3]
    log = server.admin.get("/audit/log", params={"subject": "bag", "limit": 3}).json()
    assert [entry["action"] for entry in log] == ["resume promotion", "train", "roll back"]
