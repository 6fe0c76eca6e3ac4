"""The release's servers may still be running while Postgres is upgraded. These tests write as they do."""

import lzma
import subprocess
import threading

import orjson
import psycopg
import pytest
from sqlalchemy import text

from penchant.domain.errors import Unavailable
from penchant.domain.settings import Settings
from penchant.storage.database import Database
from penchant_migrations.steps_0002 import orders
from tests.journals import BLANK_DECISION, ago
from tests.released.test_opening import RELEASE
from tests.services import program, wait_until


def store(connection, table, **row):
    """The release's own statement, which names the columns that it knows."""
    names = ", ".join(row)
    source = f"SELECT {names} FROM json_populate_recordset(NULL::{table}, %s) AS sent WHERE true"
    connection.execute(f"INSERT INTO {table} ({names}) {source} ON CONFLICT DO NOTHING", [orjson.dumps([row]).decode()])


def sell(connection, order_id, caller=""):
    times = {"at": ago(), "received_at": ago()}
    store(connection, "events", caller=caller, id=order_id, type="purchase", value=7, items=[], features={}, **times)


def test_an_upgrade_is_resumed_beside_the_release_and_then_takes_only_its_decisions(postgres, monkeypatch):
    settings = Settings(database_url=postgres.new_database())
    statements = lzma.decompress((RELEASE / "postgres.sql.xz").read_bytes())
    subprocess.run([program("psql"), settings.database_url], input=statements, capture_output=True, check=True)
    convert, paused, may_go_on, pages = orders._convert_some, threading.Event(), threading.Event(), []

    def killed_at_the_third_page():
        pages.append(convert())
        if len(pages) == 3:
            paused.set()
            may_go_on.wait()
            raise Unavailable("Killed.")
        return pages[-1]

    monkeypatch.setattr(orders, "ROWS_AT_ONCE", 20)
    monkeypatch.setattr(orders, "_convert_some", killed_at_the_third_page)
    monkeypatch.setattr("penchant.storage.database.UPGRADE_WAIT_SECONDS", 0)
    database = Database(settings, hurried=True)

    def query(sql):
        with database.read() as connection:
            return connection.execute(text(sql)).all()

    with psycopg.connect(settings.database_url, autocommit=True) as old:
        old.execute("CREATE VIEW mine AS SELECT id, features FROM decisions; GRANT SELECT ON decisions TO PUBLIC")
        sell(old, "twice", caller="a page")
        with pytest.raises(Unavailable, match="being upgraded"):
            query("SELECT 1")
        paused.wait()
        for order_id in "meanwhile", "twice":
            sell(old, order_id)
        may_go_on.set()
        wait_until(lambda: query("SELECT 1"), 120, [Unavailable])

        for _ in range(2):
            store(
                old, "decisions", **BLANK_DECISION | {"id": "d", "at": ago(), "session_id": "s", "features": {"a": 1}}
            )
        with pytest.raises(psycopg.IntegrityError):
            sell(old, "too late")
    assert query("SELECT features FROM mine WHERE id = 'd'") == [({"a": 1},)]
    assert query("SELECT has_table_privilege('public', 'decisions', 'SELECT')") == [(True,)]
    assert query("SELECT id FROM orders ORDER BY id") == query(
        "SELECT DISTINCT id FROM events WHERE type = 'purchase' ORDER BY id"
    )
    assert query("SELECT sum(revenue) FROM orders WHERE id IN ('meanwhile', 'twice')") == [(14,)]
    database.close()
