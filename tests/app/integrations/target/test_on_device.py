from collections import Counter

import pytest

from penchant.domain.experiments import Design
from penchant.integrations.target import on_device
from penchant.operations.experiments import lifecycle
from penchant.operations.experiments.lifecycle import Shipping, Widening
from penchant.storage.decisions import decisions
from penchant.storage.exposures import exposures
from tests.app.integrations.target.calls import (
    EXTRAS,
    LONG,
    SDKS,
    Target,
    execute,
    mbox,
    notification,
    option,
    prefetch,
    start_experiment,
)
from tests.shop import audience

THREE_ARMS = [{"name": "control"}, {"name": "b", "weight": 2, "content": {"page": "b"}}, {"name": "same"}]
CONSENTS = [{}, {}, {"consent": True}, {"consent": " Yes"}, {"consent": ""}, {"consent": "false"}, {"consent": 0}]
ID_NAMES = ["tntId", "thirdPartyId", "marketingCloudVisitorId"]


def placement(name, audience="long", holdback=0.3, **default):
    targeted, usual = EXTRAS["experiences"]
    return {"name": name, "holdback": holdback, "experiences": [targeted | {"audience": audience}, usual | default]}


@pytest.fixture
def stages(server, shop):
    """A placement for each stage of an experiment's life, all with holdbacks."""
    names = ["plain", "whole", "part", "shipped", "after"]
    shop.site([LONG, audience("pairs", "party", "in", [2]) | {"public": True}], [placement(name) for name in names])
    start_experiment(server, "whole", "whole")
    start_experiment(server, "part", "part", audience="pairs", traffic=0.7, arms=THREE_ARMS)
    for name, holdback in (("shipped", 0.25), ("after", 0.1)):
        start_experiment(server, name, name, audience="pairs")
        lifecycle.ship(server.installation, name, Shipping(arm="new", holdback=holdback))
    lifecycle.end_holdback(server.installation, "after")
    start_experiment(server, "next", "after", audience="long", traffic=0.5)
    return names


def visits(names, count, ask):
    for number in range(count):
        parameters = {"stay": number % 4 * 10, "party": 2 + number % 5 // 3, **CONSENTS[number % 7]}
        ids = {ID_NAMES[number % 3]: f"é-{number}" + ".x" * (number % 2)}
        yield {"request": ask(*(mbox(name, **parameters) for name in names), id=ids)}


def journalled(server):
    columns = ("visitor_id", "placement", "experience", "holdback", "weight", "experiment", "arm")
    return {row.id: tuple(getattr(row, name) for name in columns) for row in server.rows(decisions)}


@pytest.mark.parametrize(
    ("sdk", "role", "count"), [("node", "server", 200), ("node", "browser", 70), ("python", "server", 70)]
)
def test_the_device_shows_and_enrols_as_the_server_does(server, stages, sdk, role, count):
    target, calls = Target(server, role), list(visits(stages, count, execute))
    results = target.sdk(sdk, calls, "on-device")["results"]
    reported, enrolled = journalled(server), {row[:5] for row in server.rows(exposures)}
    with server.installation.database.write() as connection:
        connection.execute(exposures.delete())

    for call, local in zip(calls, results, strict=True):
        remote = target.deliver(**call["request"])
        for index in range(len(stages)):
            ours, theirs = option(remote, index), option(local, index)
            assert theirs["content"] == ours["content"]
            assert theirs["responseTokens"].pop("activity.decisioningMethod") == "on-device"
            assert theirs["responseTokens"].items() <= ours["responseTokens"].items()
        assert option(local, 1)["responseTokens"].get("option.name") == option(remote, 1)["responseTokens"].get(
            "option.name"
        )
    decided = [row for decision_id, row in journalled(server).items() if decision_id not in reported]
    assert Counter(reported.values()) == Counter(decided)
    assert enrolled == {row[:5] for row in server.rows(exposures)}
    assert len({row[1:] for row in decided}) > 25
    assert {row.decision_id for row in server.received()} == set(reported)


@pytest.mark.parametrize("sdk", SDKS)
def test_hybrid_asks_the_server_only_for_what_the_device_cannot_decide(server, shop, target, sdk):
    shop.propensity()
    shop.site([audience("likely", "score.bags", ">", 0.5)], [placement("scored", "likely", holdback=0)])
    calls = [{"request": prefetch(mbox(name, stay=21))} for name in ("extras", "scored", "penchant")]
    results = target.sdk(sdk, calls, "hybrid")["results"]
    assert [option(one)["content"] for one in results] == [{"page": "bags"}, {"page": "bags"}, {"audience": "long"}]
    assert [row.placement for row in server.rows(decisions)] == ["scored"]


def test_a_winner_that_was_edited_to_differ_is_left_to_the_server_while_both_holdbacks_last(server, shop, target):
    shop.site([LONG], [placement("both"), placement("one", holdback=0)])
    for name in "both", "one":
        start_experiment(server, name, name)
        lifecycle.ship(server.installation, name, Shipping(arm="new"))
    shop.site(
        placements=[placement("both", content={"page": "x"}), placement("one", holdback=0, content={"page": "x"})]
    )
    rules = target.http.get("/rules.json").json()
    assert "both" in rules["remoteMboxes"]
    shown = [rule["consequence"]["options"][0]["content"] for rule in rules["rules"]["mboxes"]["one"][2:]]
    assert shown == [*(one["content"] for one in EXTRAS["experiences"]), {"page": "one"}, {"page": "x"}]


def test_what_needs_the_server_is_listed_as_remote_with_its_reason(cli, server, shop, target, monkeypatch):
    shop.propensity()
    unseen = ["score.bags", "trip_days", "cart.size", "session.events.view", "customer.known", "profile.tier", "a..b"]
    shop.site([audience(name, name, ">", 0) for name in unseen], [placement(name, name) for name in unseen])
    shop.site(placements=[placement("offers", offers={}), placement("target-global-mbox"), placement("arms")])
    shop.site(placements=[placement("large", content={"text": "x" * 10_000})])
    start_experiment(server, placement="arms", arms=[{"name": "a"}, {"name": "b", "offers": {}}])
    monkeypatch.setattr(on_device, "MAX_PLACEMENT_BYTES", 20_000)
    rules = target.http.get("/rules.json").json()
    assert rules["localMboxes"] == list(rules["rules"]["mboxes"]) == ["penchant", "extras"]
    assert set(rules["remoteMboxes"]) == {*unseen, "offers", "target-global-mbox", "arms", "large"}
    reasons = {one["name"]: one["why_remote"] for one in cli.json("target", "on-device") if one["kind"] == "placement"}
    assert reasons["trip_days"] == "the audience trip_days tests trip_days, which the server works out"
    assert [name for name, reason in reasons.items() if not reason] == ["extras"]


def test_public_rules_hold_nothing_private(server, shop, target):
    lists = {"customer.value_bin": "high", "who": "ada@shop.example", "ref": "m-77", "word": "half-off"}
    secret = [audience(f"hidden-{n}", name, "in", [value]) for n, (name, value) in enumerate(lists.items())]
    shop.site(
        [*secret, LONG | {"description": "a private note"}], [placement("vip", "hidden-1", content={"off": 0.55})]
    )
    lifecycle.save(server.installation, Design(name="unannounced", placement="extras", arms=THREE_ARMS))
    server.catch_up()
    browser = Target(server, "browser")
    response = browser.http.get("/rules.json")
    assert response.json()["localMboxes"] == ["penchant", "extras"]
    for word in (*lists.values(), "hidden-", "private note", "0.55", "unannounced", browser.key.token_secret):
        assert word not in response.text
    assert "half-off" in target.http.get("/rules.json").text


def test_the_etag_changes_only_with_the_rules(server, shop, target):
    known = {"If-None-Match": target.http.get("/rules.json").headers["etag"]}
    shop.baskets()
    assert target.http.get("/rules.json", headers=known).status_code == 304
    start_experiment(server)
    assert target.http.get("/rules.json", headers=known).status_code == 200


def test_a_repeated_display_counts_once_and_stale_rules_enrol_nobody(server, target):
    start_experiment(server, traffic=0.9)
    calls = list(visits(["extras"], 4, prefetch))
    shown = [
        {"id": call["request"]["id"], "notifications": [notification("display", option(result)["eventToken"])]}
        for call, result in zip(calls, target.sdk("node", calls, "on-device")["results"], strict=True)
    ]
    for report in shown[:2] * 3:
        target.deliver(session="s", **report)
    lifecycle.widen(server.installation, "test", Widening(traffic=1))
    server.catch_up()
    for report in shown[2:]:
        target.deliver(**report)
    assert (len(server.rows(decisions)), len(server.received())) == (2, 4)


def test_under_another_client_code_nobody_is_enrolled_in_an_arm_they_did_not_see(server, target, caplog):
    start_experiment(server)
    calls = [{"request": execute(mbox("extras"), id={"tntId": f"v{number}"})} for number in range(40)]
    results = target.sdk("node", calls, "on-device", client="acme")["results"]
    saw = {one["id"]["tntId"]: int(option(one)["content"] == {"page": "test"}) for one in results}
    enrolled = {row.visitor_id: row.arm for row in server.rows(exposures)}
    assert set() < enrolled.items() < saw.items()
    assert "must be 'penchant'" in caplog.text
