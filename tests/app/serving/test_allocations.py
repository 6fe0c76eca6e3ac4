import asyncio
import json
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from penchant.api.allocations import ALLOCATION_DUTIES
from penchant.domain.decisions import DecisionRequest
from penchant.domain.errors import Unavailable
from penchant.domain.experiments import Design
from penchant.domain.placements import Site
from penchant.integrations.target.on_device import Rules
from penchant.operations import people, pool, site
from penchant.operations.experiments import learning, lifecycle, readouts
from penchant.serving.arms import arms_key, done_key
from penchant.serving.decide import decide
from penchant.serving.engine import turn_key
from penchant.serving.erased import forget_all
from penchant.storage.decisions import decisions
from penchant.storage.exposures import exposures
from penchant.storage.retention import prune_events
from tests.services import Redis, wait_until

ARMS = [{"name": "control"}, {"name": "bag", "content": {"show": "bag"}}, {"name": "seat", "content": {"show": "seat"}}]


@pytest.fixture(autouse=True)
def _no_processes(monkeypatch):
    monkeypatch.setattr(pool, "once", lambda work, *arguments: work(*arguments))


def start(server, arms=ARMS, **design):
    installation, placement = (
        server.installation,
        {"name": "slot", "experiences": [{"name": "usual", "content": {"show": "usual"}}]},
    )
    site.apply(installation, Site(placements=[placement]))
    lifecycle.save(installation, Design(name="test", placement="slot", arms=arms, window_hours=0, **design))
    experiment = lifecycle.start(installation, "test")
    server.decide()
    server.catch_up()
    return experiment


def visit(server, visitors, **request):
    """The arm of each, all asking at once. `visitors` maps an id to its features, or is just ids."""
    key = next(key for key in server.engine.snapshot.configuration.keys if key.role == "server")

    async def ask():
        requests = (
            DecisionRequest(
                session_id=f"s-{visitor}",
                visitor_id=visitor,
                placement="slot",
                features=visitors[visitor] if isinstance(visitors, dict) else {},
                **{field: spelled.format(visitor) for field, spelled in request.items()},
            )
            for visitor in visitors
        )
        return await asyncio.gather(*(decide(server.engine, key, each) for each in requests))

    return {v: d["experiment"] and d["experiment"]["arm"] for v, d in zip(visitors, server.call(ask()), strict=True)}


def report(server, arms, chance_of, event="purchase"):
    random = np.random.default_rng(len(arms))
    doers = [visitor for visitor, arm in arms.items() if random.random() < chance_of(visitor, arm)]
    for first in range(0, len(doers), 100):
        server.events(*({"type": event, "visitor_id": each, "value": 10} for each in doers[first : first + 100]))


def named(prefix, count):
    return [f"{prefix}{number}" for number in range(count)]


def learn(server):
    learned = learning.learn(server.installation, "test")
    server.catch_up()
    return learned


def test_traffic_moves_by_itself_while_visitors_keep_their_arm_and_first_chance(both_storages, server, cli):
    experiment, hot = start(server, allocation="best"), server.engine.hot
    early = visit(server, named("early", 300))
    report(server, early, lambda _, arm: 0.6 if arm == "bag" else 0.05)
    server.call(hot.delete([turn_key("update-allocations")]))
    server.call(ALLOCATION_DUTIES[0].run(server.engine))
    server.catch_up()
    assert learning.due(server.installation) == []
    late = visit(server, named("late", 100))
    assert list(late.values()).count("bag") > 90

    assert visit(server, list(early)) == early
    server.call(forget_all(hot))
    assert visit(server, list(early)) == early
    wait_until(lambda: server.call(hot.get(done_key(experiment.tag))))
    assert visit(server, [*early, *late]) == early | late
    chances = {row.visitor_id: row.chances for row in server.rows(exposures)}
    assert chances["early0"] == pytest.approx([1 / 3] * 3)
    assert chances["late0"] == pytest.approx([1 / 60, 29 / 30, 1 / 60])

    reading = json.loads(cli("experiments", "read", "test", "--json").stdout)
    assert (reading["winner"], reading["adapting"]["leader_is_best"]) == ("bag", True)
    assert reading["sample_ratio"]["expected_shares"][1] == pytest.approx((100 + 100 * 29 / 30) / 400)
    assert "Earned over an even split" in cli("experiments", "read", "test").stdout
    assert "at its floor" in cli("experiments", "learn", "test").stdout

    people.erase(server.installation, "visitor", ["early0"])
    assert [server.call(hot.get(arms_key(each))) is None for each in ("early0", "early1")] == [True, False]


def test_servers_that_hold_different_updates_agree_on_a_visitors_first_arm(both_storages, server):
    experiment, arms = start(server, allocation="best"), server.engine.arms
    lopsided = [
        experiment.changed(learned={"at": experiment.ramp[0].at, "visitors": 0, "shares": shares})
        for shares in ({"control": 0, "bag": 1, "seat": 0}, {"control": 0, "bag": 0, "seat": 1})
    ]

    async def race():
        asked = [arms.ask(each, "v") for each in lopsided]
        return await asyncio.gather(*(arms.settle(each, {}, 1e9 - place) for place, each in enumerate(asked)))

    first, second = server.call(race())
    assert first == second
    assert first.chances[first.position] == 1


def test_an_arm_given_while_the_hot_store_was_away_is_kept_when_it_is_back(server, monkeypatch):
    experiment, hot = start(server, allocation="best"), server.engine.hot
    wait_until(lambda: server.call(hot.get(done_key(experiment.tag))))

    def refuse(*_):
        (reply := asyncio.get_running_loop().create_future()).set_result(Unavailable("Away."))
        return reply

    with monkeypatch.context() as away:
        away.setattr(hot, "read", refuse)
        away.setattr(hot, "merge", refuse)
        early = visit(server, named("early", 200))
        report(server, early, lambda _, arm: 0.6 if arm == "bag" else 0.05)
        assert learn(server).shares[1] > 0.9
        assert visit(server, list(early)) == early
    assert visit(server, list(early)) == early
    wait_until(lambda: not server.engine.arms.missed and server.call(hot.get(done_key(experiment.tag))))
    assert visit(server, list(early)) == early


@pytest.fixture
def own_redis(monkeypatch, _own_installation):
    with Redis("--maxmemory-policy", "volatile-lru") as redis, redis.client() as client:
        monkeypatch.setenv("PENCHANT_REDIS_URL", redis.url())
        yield client


@pytest.mark.parametrize("tells", [True, False])
def test_an_arm_that_redis_evicted_is_read_from_the_database(own_redis, server, tells):
    experiment, hot = start(server, allocation="best"), server.engine.hot
    early = visit(server, named("early", 150))
    report(server, early, lambda _, arm: 0.6 if arm == "bag" else 0.05)
    assert learn(server).shares[1] > 0.9
    assert not server.call(hot.may_have_evicted())
    for limit in 1, 0:
        own_redis.config_set("maxmemory", limit)
    if not tells:
        own_redis.execute_command("ACL SETUSER default -info")
        own_redis.config_resetstat()
    server.call(ALLOCATION_DUTIES[1].run(server.engine))
    own_redis.delete(*map(arms_key, early))
    own_redis.set(done_key(experiment.tag), "whole")
    assert visit(server, list(early)) == early


def test_personal_learns_from_features_and_traits_and_weighs_its_targeting_away(server, cli, tmp_path):
    start(server, allocation="personal", arms=[ARMS[0], ARMS[1] | {"cost": 1}, ARMS[2]], value=10)
    ids = named("v", 1500)
    (file := tmp_path / "traits.csv").write_text(
        "customer_id,tier\n" + "".join(f"{v},{'gold' if n % 3 else 'base'}\n" for n, v in enumerate(ids))
    )
    cli("customers", "import", file)
    server.catch_up()
    features = {v: {"Device": ["Mobile", "desktop"][n % 2]} for n, v in enumerate(ids)}
    wants = {v: "control" if n % 2 else "bag" if n % 3 else "seat" for n, v in enumerate(ids)}
    early = visit(server, {v: features[v] for v in ids[:1200]}, customer_id="{}")
    report(server, early, lambda visitor, arm: 0.6 if arm == wants[visitor] else 0.05)
    assert {"device", "customer.traits.tier"} <= learn(server).learned.policy.reads

    late = visit(server, {v: features[v] for v in ids[1200:]}, customer_id="{}")
    assert np.mean([arm == wants[visitor] for visitor, arm in late.items()]) > 0.9
    assert visit(server, {v: {"Device": "tablet"} for v in late}) == late
    chances = {row.visitor_id: row.chances[row.arm] for row in server.rows(exposures)}
    assert all(
        row.weight == pytest.approx(1 / 3 / chances[row.visitor_id]) for row in server.rows(decisions) if row.arm
    )
    assert "device is desktop" in cli("experiments", "read", "test").stdout
    assert "test" in Rules(server.engine.snapshot, public=False, assume_consent=True).remote_placements["slot"]

    installation = server.installation
    prune_events(
        installation.database,
        installation.settings,
        installation.now() + timedelta(installation.settings.journal_days + 1),
    )
    assert [row.facts for row in server.rows(exposures)] == [None] * 1500


def test_personal_never_reads_what_a_live_model_holds_sensitive(server, cli, tmp_path):
    rows = (f"{(n % 7 > 3 and n % 5 > 0) or n % 11 == 0},{n % 7},{'ab'[n % 2]}" for n in range(600))
    (file := tmp_path / "past.csv").write_text("\n".join(["bought,nights,Age Group", *rows]))
    cli("train", "propensity", file, "--target", "bought", "--sensitive", "Age Group")
    start(server, allocation="personal")
    features = {v: {"age_group": "ab"[n % 2]} for n, v in enumerate(named("v", 450))}
    early = visit(server, features)
    report(server, early, lambda visitor, arm: 0.9 * (arm == {"a": "bag", "b": "seat"}[features[visitor]["age_group"]]))
    assert learn(server).learned.policy is None
    cli("models", "delete", "bought")
    assert "age_group" in learn(server).learned.policy.reads


@pytest.mark.parametrize("allocation", ["best", "fixed"])
def test_a_guardrail_stops_an_arm_that_sells_best_but_is_cancelled(server, allocation):
    start(server, allocation=allocation, guard="cancellations")
    early = visit(server, named("early", 450))
    report(server, early, lambda _, arm: 0.6 if arm == "bag" else 0.1)
    report(server, early, lambda _, arm: 0.4 if arm == "bag" else 0.02, "cancellations")
    assert learn(server).state == ("running" if allocation == "best" else "stopped")
    assert "bag" not in visit(server, [*early, *named("late", 100)]).values()
    reading = readouts.read(server.installation, "test")
    assert (reading.winner, reading.comparisons[0].verdict) == (None, "stop")
    assert reading.reason.startswith("The guardrail stopped bag: cancellations")


def test_there_is_nothing_to_learn_in_a_fixed_split_nor_before_the_window_has_closed(server, cli):
    start(server)
    assert "nothing to learn" in cli("experiments", "learn", "test", status=2).output
    lifecycle.stop(server.installation, "test")
    lifecycle.save(server.installation, Design(name="next", placement="slot", arms=ARMS, allocation="personal"))
    lifecycle.start(server.installation, "next")
    assert "0 visitors" in cli("experiments", "learn", "next").stdout
    assert "none yet" in cli("experiments", "read", "next").stdout
    server.catch_up()
    visit(server, named("v", 5))
    later = replace(server.installation, now=lambda: server.installation.now() + timedelta(hours=7))
    assert (learning.due(server.installation), learning.due(later)) == ([], ["next"])
    assert learning.learn(later, "next").learned.visitors == 5
