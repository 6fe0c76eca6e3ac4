"""The promises, under load, while servers that these tests started are killed, frozen and restarted."""

import asyncio
import itertools
import json
import secrets
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from penchant.domain.settings import Settings
from penchant.operations.installation import Installation
from penchant.serving import metrics
from penchant.serving.erased import in_backlog
from penchant.serving.journal import Decided, Journal
from penchant.storage.decisions import decisions
from penchant.storage.events import events
from penchant.storage.journal import encode
from tests.journals import BLANK_DECISION, ago
from tests.servers import ProcessServer, ThreadServer, redis_cluster
from tests.services import Postgres, Redis, wait_until
from tests.shop import Shop, audience, propensity_scorer

TRIP = {"stay": 21, "party": 1}
SEEN = TRIP | {"session.events.view": 0}
DEADLINE_MS = 600


class Load:
    """Four visitors who ask for a decision and report a click, again and again. Keeps every reply."""

    def __init__(self, server, **request):
        self.decided, self.reported, self.broken = [], {}, 0
        self._clients = [server.client(Authorization=server.http.headers["Authorization"]) for _ in range(4)]
        self._request, self._done = request, threading.Event()

    def __enter__(self):
        self._pool = ThreadPoolExecutor()
        self._visitors = [self._pool.submit(self._visit, client) for client in self._clients]
        return self

    def __exit__(self, *_):
        self._done.set()
        self._pool.shutdown()
        for visitor in self._visitors:
            visitor.result()

    def _visit(self, client):
        while not self._done.wait(0.01):
            number = uuid.uuid4().hex
            try:
                decision = client.post("/v1/decide", json={"session_id": number, "features": TRIP, **self._request})
                self.decided.append(decision.raise_for_status().json())
                click = {"id": number, "type": "click", "session_id": number}
                self.reported[number] = client.post("/v1/events", json={"events": [click]})
            except httpx.TransportError:
                self.broken += 1

    def until(self, condition, count=12):
        """Waits for so many more decisions that meet the condition."""
        start = len(self.decided)
        wait_until(lambda: self._has_failed() or sum(map(condition, self.decided[start:])) >= count)

    def until_degraded(self, *parts):
        self.until(lambda decision: decision["degraded"] == list(parts))

    def _has_failed(self):
        return any(visitor.done() and visitor.result() for visitor in self._visitors)

    def acknowledged(self):
        return {number for number, reply in self.reported.items() if reply.status_code == 200}


@pytest.fixture(scope="module")
def own_postgres():
    with Postgres() as postgres:
        yield postgres


@pytest.fixture
def own_redis():
    with Redis() as redis:
        yield redis


@pytest.fixture
def site(own_postgres, own_redis):
    installation = Installation.open(Settings(database_url=own_postgres.new_database(), redis_url=own_redis.url()), "")
    shop = Shop(installation)
    shop.propensity()
    shop.value_bins({"ann": "high", "bob": "low"})
    shop.items(gift={"stock": 0})
    shop.slot(pinned=["gift"])
    yield installation
    installation.database.close()


@contextmanager
def stopped(service):
    service.stop()
    try:
        yield
    finally:
        service.start()


@contextmanager
def hurried(site):
    """A server with a short deadline. A busy machine may make it miss that too, so tests wait for a sound answer."""
    with ThreadServer(site, decision_deadline_ms=DEADLINE_MS) as server:
        wait_until(lambda: server.http.get("/metrics").is_success and server.admin.get("/keys").is_success)
        yield server
        wait_until(lambda: not server.engine.journal.behind)


@pytest.fixture
def patient_with_redis(monkeypatch):
    monkeypatch.setattr("penchant.serving.engine.HOT_SHARE_OF_DEADLINE", 100)


OUTAGES = pytest.mark.parametrize("outage", [stopped, lambda service: service.frozen()], ids=["stopped", "frozen"])


def ids(server, table):
    return {row.id for row in server.rows(table)}


def assert_only_events_were_refused(load):
    refused = [reply for reply in load.reported.values() if reply.status_code != 200]
    assert {(reply.status_code, reply.headers["retry-after"]) for reply in refused} == {(503, "1")}
    assert_decisions_went_on(load)


def assert_decisions_went_on(load):
    assert {decision["propensity"]["bags"]["score"] for decision in load.decided} == {
        propensity_scorer("bag").explain(SEEN).score
    }
    assert not load.broken


def test_killing_the_server_loses_nothing_that_it_acknowledged(both_storages, installation):
    with ProcessServer(installation, decision_deadline_ms=30_000) as server, Load(server) as load:
        load.until(lambda decision: decision["stored"], 60)
        server.process.kill()
        wait_until(lambda: load.broken >= 4)
    assert {decision["decision_id"] for decision in load.decided if decision["stored"]} <= ids(server, decisions)
    assert len(load.acknowledged()) > 40
    assert load.acknowledged() <= ids(server, events)


@OUTAGES
def test_decisions_go_on_without_redis_and_it_is_refilled(site, own_redis, outage):
    with hurried(site) as server, Load(server, customer_id="ann") as load:
        load.until_degraded()
        with outage(own_redis):
            load.until_degraded("session", "profile")
            assert server.http.get("/readyz").json()["hot_store"] is False
        load.until(lambda decision: not decision["degraded"] and decision["customer"]["value_bin"] == "high")
        with own_redis.client() as redis:
            wait_until(lambda: redis.exists("penchant:profile:bob", "penchant:snapshot:configuration") == 2)
            assert -1 not in {redis.ttl(key) for key in redis.scan_iter()}
    assert_decisions_went_on(load)
    assert len(load.acknowledged()) == len(load.reported)
    assert {decision["decision_id"] for decision in load.decided} == ids(server, decisions)


@OUTAGES
def test_decisions_go_on_without_postgres_and_their_rows_follow(
    site, own_postgres, own_redis, patient_with_redis, outage
):
    with hurried(site) as server, Load(server) as load:
        server.decide(session_id="s", features=TRIP)
        with own_redis.client() as redis:
            wait_until(lambda: redis.exists("penchant:profile:bob"))
        with outage(own_postgres):
            load.until_degraded("journal")
            bob = server.decide(session_id="s", customer_id="bob")
            stranger = server.decide(customer_id="eve")
            assert server.http.get("/readyz").json() == {"status": "degraded", "database": False, "hot_store": True}
        load.until_degraded()
    assert (bob["customer"], bob["propensity"], bob["stored"]) == (
        {"value_bin": "low", "value_bins": {"clv": "low"}},
        load.decided[0]["propensity"],
        False,
    )
    assert stranger["degraded"] == ["profile", "journal"]
    assert_only_events_were_refused(load)
    assert {decision["decision_id"] for decision in [*load.decided, bob]} <= ids(server, decisions)
    assert load.acknowledged() <= ids(server, events)


def test_an_event_that_is_committed_late_reaches_its_session_once(site, own_postgres, patient_with_redis):
    view = {"id": "1", "type": "view", "session_id": "s"}
    with hurried(site) as server:
        wait_until(lambda: server.decide()["stored"])
        with own_postgres.frozen():
            server.events(view, status=503)
        wait_until(lambda: server.http.post("/v1/events", json={"events": [view]}).json().get("duplicates"))
        assert server.admin.post("/preview", json={"session_id": "s"}).json()["facts"]["session.events.view"] == 1


def test_events_and_new_decisions_do_not_wait_for_the_backlog(site, monkeypatch, patient_with_redis):
    monkeypatch.setattr("penchant.serving.journal.SCREENED_ROWS", 1)
    with hurried(site) as server:
        journal, screens, may_go_on = server.engine.journal, itertools.count(), threading.Event()

        async def screen(_):
            while next(screens) and not may_go_on.is_set():
                await asyncio.sleep(0.02)
            return set()

        journal._erased_among = screen
        with site.database.write() as connection:
            connection.exec_driver_sql("LOCK TABLE decisions")
            held = [server.decide() for _ in range(4)]
            server.events({"type": "view", "session_id": "s"}, status=503)
        view = {"events": [{"id": "1", "type": "view", "session_id": "s"}]}
        wait_until(lambda: server.http.post("/v1/events", json=view).is_success and server.decide()["stored"])
        assert held[-1]["decision_id"] not in ids(server, decisions)
        may_go_on.set()
    assert {decision["decision_id"] for decision in held} <= ids(server, decisions)


def test_a_row_that_cannot_be_stored_takes_no_other_with_it(site):
    rows = [{"id": name, "at": ago(), "session_id": "s", **BLANK_DECISION} for name in "abcd"]
    rows[1]["session_id"], rows[2]["session_id"] = None, secrets.token_hex(8000)  # too long for an index

    async def store(journal):
        await asyncio.gather(*(journal.add_decisions([Decided(encode(row), None, ("", ""))], 1e18) for row in rows))

    with ThreadServer(site) as server:
        server.call(store(server.engine.journal))
        assert not server.engine.journal.away
    assert ids(server, decisions) == {"a", "d"}


def test_a_rolling_restart_under_load_loses_and_doubles_nothing(site):
    one, other = ProcessServer(site, decision_deadline_ms=30_000), ThreadServer(site)
    with one, other, Load(one) as first, Load(other) as second:
        first.until_degraded()
        one.stop()
        second.until_degraded()
        one.start()
        first.until_degraded()
        other.stop()
        first.until_degraded()
    assert {reply.status_code for load in (first, second) for reply in load.reported.values()} == {200}
    assert sorted(each["decision_id"] for each in first.decided + second.decided) == sorted(ids(one, decisions))
    assert sorted(row.id for row in one.rows(events)) == sorted([*first.reported, *second.reported])


def test_a_full_backlog_counts_what_it_drops(site, own_postgres):
    def dropped():
        return metrics.REGISTRY.get_sample_value("penchant_journal_dropped_total", {"reason": "overflow"}) or 0

    with ThreadServer(site) as server:
        screen = partial(in_backlog, server.engine.hot, server.engine.database)
        server.engine.journal, before = Journal(server.engine.database, screen, max_backlog_bytes=3000), dropped()
        server.decide()
        with stopped(own_postgres):
            assert [server.decide()["degraded"] for _ in range(20)] == [["journal"]] * 20
        wait_until(lambda: not server.engine.journal.behind)
    assert 0 < dropped() - before == 21 - len(server.rows(decisions)) < 20


def test_a_replica_starts_from_redis_while_postgres_is_down_and_with_neither_waits(site, own_postgres, own_redis):
    with ThreadServer(site) as first, own_redis.client() as redis:
        key = first.key("server").key
        expected = first.decide(first.client(key), placement="slot", features=TRIP)
        wait_until(lambda: (redis.get("penchant:snapshot:configuration") or b"").count(b'"role"'))
    own_postgres.stop()
    with ThreadServer(site) as replica:
        decision = replica.decide(replica.client(key), placement="slot", features=TRIP)
        assert (decision["propensity"], decision["offers"]) == (expected["propensity"], expected["offers"])
        own_redis.stop()
        with ThreadServer(site) as late:
            assert [late.client().get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
            late.decide(late.client(key), status=503)
            own_postgres.start()
            own_redis.start()
            wait_until(lambda: late.client().get("/readyz").json()["status"] == "ok")
        wait_until(lambda: not replica.engine.journal.behind)
    assert decision["decision_id"] in ids(replica, decisions)


def test_promoting_under_load_fails_no_request_and_mixes_no_versions(site, own_redis):
    shop, outcomes = Shop(site), {version: ("seat", "bag")[version % 2] for version in range(1, 51)}
    shop.site([audience("likely", "score.bags", ">", 0.5)])
    with ThreadServer(site) as server, Load(server, customer_id="ann") as load, own_redis.client() as redis:
        for version in range(2, 51):
            shop.propensity("bags", outcomes[version])
            if version % 7 == 1:
                shop.value_bins({"ann": "high", "bob": "low"})
                server.catch_up()
                load.until(lambda decision, version=version: decision["propensity"]["bags"]["version"] == version, 4)
        wait_until(lambda: len(redis.keys("penchant:snapshot:scorer:*")) == 1)
        wait_until(lambda: redis.get("penchant:profile:bob").count(b"model.") == 1, errors=[AttributeError])
    journalled = {row.id: row.versions["bags"] for row in server.rows(decisions)}
    for decision in load.decided:
        bags = decision["propensity"]["bags"]
        outcome = outcomes[bags["version"]]
        assert bags["score"] == propensity_scorer(outcome).explain(SEEN).score
        assert decision["audiences"] == (["likely"] if outcome == "bag" else [])
        assert (decision["offers"][0]["item"], decision["customer"]["value_bin"]) == (outcome, "high")
        assert journalled[decision["decision_id"]] == bags["version"]
    assert len(load.acknowledged()) == len(load.decided)
    assert not load.broken


def test_a_session_moves_between_two_servers_on_a_redis_cluster(site):
    with redis_cluster() as nodes:
        on_cluster = [ThreadServer(site, redis_url=node.url()) for node in nodes[:2]]
        with on_cluster[0] as one, on_cluster[1] as other:
            browser = other.browser(assume_consent=True)
            for session in map(str, range(10)):
                one.decide(session_id=session, features={"stay": 21})
                other.events({"type": "click", "session_id": session, "features": {"party": 1}}, client=browser)
                decision = one.decide(session_id=session, customer_id="ann")
                assert decision["propensity"]["bags"]["score"] == propensity_scorer("bag").explain(SEEN).score
                assert (decision["customer"]["value_bin"], decision["degraded"]) == ("high", [])


def test_workers_count_together_log_no_secrets_and_stop_cleanly(site):
    with ProcessServer(site, "--workers", 2, decision_deadline_ms=30_000) as server:
        wait_until(lambda: server.log.read_text().count("Serving revision") >= 2)
        key = server.key("server").key
        unpooled = server.client(key, Connection="close")
        for number in range(40):
            server.decide(unpooled, session_id="s", features={f"f{number}": "private"})
        server.decide(unpooled, features={"stay": "private"}, status=422)
        unpooled.get(f"/nowhere/{key}")
        for _ in range(4):
            scraped = unpooled.get("/metrics").text
            samples = [sample for family in text_string_to_metric_families(scraped) for sample in family.samples]
            assert [sample.value for sample in samples if sample.name == "penchant_decisions_total"] == [40]
        workers = psutil.Process(server.process.pid).children()
        with Load(server) as load:
            load.until_degraded()
            assert server.stop() == 0
    assert not psutil.wait_procs(workers, timeout=30)[1]
    assert max(len(row.features) for row in server.rows(decisions)) == 42
    assert {decision["decision_id"] for decision in load.decided} <= ids(server, decisions)
    _, *lines = server.log.read_text().splitlines()
    assert {json.loads(line)["level"] for line in lines} == {"info"}
    assert not any(secret in text for secret in (key, "private") for text in (*lines, scraped))
