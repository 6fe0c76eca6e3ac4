"""Postgres and Redis as they are rented: behind a pooler or sentinels, with few rights, and with little memory."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest
from redis import ResponseError

from penchant.domain.settings import Settings
from penchant.operations import backup
from penchant.operations.installation import Installation
from penchant.storage.decisions import decisions
from tests.servers import ThreadServer
from tests.services import PgBouncer, Redis, Sentinel, wait_until
from tests.shop import Shop, audience


@contextmanager
def serving(**settings):
    installation = Installation.open(Settings(**settings), "tester")
    try:
        with ThreadServer(installation) as server:
            yield server
    finally:
        installation.database.close()


def remembered(server, session):
    return server.admin.post("/preview", json={"session_id": session}).json()["facts"].get("session.events.view")


def test_every_purchase_is_stored_through_pgbouncer_in_transaction_mode(postgres, cli, monkeypatch, tmp_path):
    with PgBouncer(postgres) as pooler:
        url = pooler.url(postgres.new_database().rpartition("/")[2])
        with serving(database_url=url) as server, ThreadPoolExecutor(4) as pool:
            server.decide()

            def buy(number):
                server.decide(session_id=f"s{number}")
                return server.events({"type": "purchase", "session_id": f"s{number}", "value": 10})["accepted"]

            assert sum(pool.map(buy, range(60))) == 60
            assert len(server.rows(decisions)) == 61
        monkeypatch.setenv("PENCHANT_DATABASE_URL", url)
        cli("backup", "--out", tmp_path / "backup")
        cli("restore", tmp_path / "backup", "--replace")


def test_a_redis_role_without_dangerous_commands_is_enough():
    with Redis() as redis, redis.client() as client:
        client.execute_command("ACL SETUSER shop on >secret ~* &* +@all -@dangerous")
        with serving(redis_url=redis.url().replace("//", "//shop:secret@")) as server:
            server.events({"type": "view", "session_id": "s"})
            assert (remembered(server, "s"), server.decide()["degraded"]) == (1, [])


def test_a_full_redis_shows_as_down_until_it_has_room():
    def hot_store_is_up():
        said = server.http.get("/readyz").json()["hot_store"]
        return said if f'store_up{{store="hot_store"}} {said:.1f}' in server.http.get("/metrics").text else None

    with Redis("--maxmemory-policy", "noeviction") as redis, serving(redis_url=redis.url()) as server:
        wait_until(hot_store_is_up)
        redis.client().config_set("maxmemory", 1)
        wait_until(lambda: hot_store_is_up() is False)
        assert "session" in server.decide(features={"stay": 3})["degraded"]
        redis.client().config_set("maxmemory", 0)
        wait_until(hot_store_is_up)


def test_a_purchase_while_redis_refuses_is_stored_and_reaches_the_profile_through_another_server(postgres):
    def purchased(server):
        return server.admin.post("/preview", json={"customer_id": "ann"}).json()["facts"]["customer.purchased"]

    with Redis() as redis:
        settings = {"database_url": postgres.new_database(), "redis_url": redis.url()}
        with serving(**settings) as first:
            Shop(first.installation).site([audience("bought", "customer.purchased", "in", ["tea"])])
            assert first.decide(customer_id="ann")["audiences"] == []
            wait_until(lambda: redis.client().exists("penchant:profile:ann"))
            redis.client().execute_command("ACL SETUSER default -@write -@scripting")
            order = {"type": "purchase", "customer_id": "ann", "session_id": "s", "items": [{"item": "tea"}]}
            assert first.events(order)["accepted"] == 1
        redis.client().execute_command("ACL SETUSER default +@all")
        with serving(**settings) as second:
            wait_until(lambda: purchased(second) == ["tea"])


def test_a_session_follows_the_primary_that_sentinels_name():
    with (
        Redis("--repl-diskless-sync-delay", "0") as first,
        Redis("--replicaof", "127.0.0.1", str(first.port)) as second,
    ):
        wait_until(lambda: second.client().info("replication")["master_link_status"] == "up")
        with (
            Sentinel(first) as sentinel,
            serving(redis_url=f"redis+sentinel://127.0.0.1:{sentinel.port}/shop") as server,
        ):
            server.events({"type": "view", "session_id": "s"})
            wait_until(lambda: second.client().keys("*session*"))
            first.stop()
            wait_until(lambda: sentinel.client().sentinel_failover("shop"), errors=[ResponseError])
            wait_until(lambda: not server.decide(features={"stay": 3})["degraded"])
            server.events({"type": "view", "session_id": "s"})
            assert remembered(server, "s") == 2


@pytest.mark.parametrize(
    ("variable", "url", "words"),
    [
        ("DATABASE_URL", "postgresql://127.0.0.1:1/shop?pgbouncer=true", "option 'pgbouncer'"),
        ("DATABASE_URL", "postgresql://127.0.0.1:1/shop?connect_timeout=soon", "whole number"),
        ("REDIS_URL", "redis://127.0.0.1:1/0?family=6", "unknown option 'family'"),
        ("REDIS_URL", "redis+sentinel://127.0.0.1:1", "host:26379/NAME"),
    ],
)
def test_a_url_that_no_server_could_make_right_gets_one_message(cli, monkeypatch, variable, url, words):
    monkeypatch.setenv(f"PENCHANT_{variable}", url)
    said = " ".join(cli("serve", "--port", 0, status=2).stderr.split())
    assert f"PENCHANT_{variable}" in said
    assert words in said


def test_a_restore_into_an_empty_postgres_lets_a_reader_of_two_tables_finish(installation, postgres, tmp_path):
    Shop(installation).items(tea={"name": "Tea"})
    backup.back_up(installation, tmp_path / "backup")
    url = postgres.new_database()
    empty = Installation.open(Settings(database_url=url), "tester")
    with empty.database.read():
        pass  # the first use makes the tables
    with psycopg.connect(url) as reader, ThreadPoolExecutor() as pool:
        reader.execute("SELECT count(*) FROM jobs")
        restored = pool.submit(backup.restore, empty, tmp_path / "backup")
        wait_until(lambda: reader.execute("SELECT count(*) FROM pg_locks WHERE NOT granted").fetchone()[0])
        for table in "audit_log", "items", "model_versions":
            assert reader.execute(f"SELECT count(*) FROM {table}").fetchone() == (0,)
        reader.commit()
        restored.result()
        assert reader.execute("SELECT count(*) FROM items").fetchone() == (1,)
    empty.database.close()
