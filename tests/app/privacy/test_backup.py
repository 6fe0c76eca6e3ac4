"""Backing up and restoring, within and between the two kinds of storage."""

import gzip
import shutil
import stat
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from sqlalchemy import select

import penchant_migrations
from penchant.domain.jobs import JobRequest
from penchant.domain.keys import KeyOptions
from penchant.domain.settings import Settings
from penchant.domain.webhooks import WebhookOptions
from penchant.operations import backup, keys, people, sign_in
from penchant.operations.installation import Installation
from penchant.operations.jobs import control
from penchant.operations.jobs.worker import Worker
from penchant.operations.webhooks import manage
from penchant.storage import migrate, models
from penchant.storage.backup import copying as stored
from penchant.storage.catalogue import items
from penchant.storage.decisions import decisions
from penchant.storage.orders import orders
from penchant.training import draft
from penchant_models.errors import BadInput
from tests.dumps import dump
from tests.journals import ago, write
from tests.servers import ThreadServer
from tests.services import wait_until
from tests.shop import Shop, audience

ANN, BOB = "ann-7f3a", "bob-91c2"
ODD_TEXT = 'tab\t, line\n, \\N, "é" and 🫖'


@contextmanager
def opened(**settings):
    installation = Installation.open(Settings(**settings), "tester")
    try:
        yield installation
    finally:
        installation.database.close()


def contents(installation):
    with installation.database.read() as connection:
        kept = [table for table in stored.tables() if table.name not in ("audit_log", "revisions", "webhook_marks")]
        return {table.name: connection.execute(select(table).order_by(*table.primary_key)).all() for table in kept}


def answers(server, key):
    client, trip = server.client(key), {"stay": 20, "party": 1, "channel": "Web"}
    asked = [{"customer_id": who, "visitor_id": f"new-{n}"} for n, who in enumerate([ANN, BOB, None, None, None])]
    found = [server.decide(client, placement="slot", features=trip, cart=["cup"], **who) for who in asked]
    return [decision | {"decision_id": None} for decision in found]


def test_a_backup_moves_to_postgres_and_back_with_the_same_rows_and_decisions(
    server, slot, shop, cli, orders, postgres, tmp_path
):
    shop.propensity()
    shop.baskets()
    shop.items(tea={"name": ODD_TEXT, "price": 0.1 + 0.2, "stock": 3}, jam={"hidden": True})
    shop.site([audience("buyers", "customer.purchased", "in", ["pot"])])
    cli("train", "clv", orders, "--no-holdout")
    key = server.key("server").key
    server.events({"type": "purchase", "customer_id": ANN, "items": [{"item": "pot"}], "features": {"a": ODD_TEXT}})
    server.decide(placement="slot", customer_id=BOB, visitor_id="old")
    cli("backup", "--out", tmp_path / "0")
    assert stat.S_IMODE((tmp_path / "0").stat().st_mode) == 0o600
    rows, expected = contents(server.installation), answers(server, key)
    assert (expected[0]["audiences"], [len(one["offers"]) > 0 for one in expected[:2]]) == (["buyers"], [True, True])

    far_east = postgres.new_database() + "?options=-c%20timezone%3DAsia/Tokyo"
    for number, place in enumerate(
        [{"database_url": far_east, "home": tmp_path / "moved"}, {"home": tmp_path / "again"}]
    ):
        with opened(**place) as other:
            backup.restore(other, tmp_path / str(number))
            assert contents(other) == rows
            backup.back_up(other, tmp_path / str(number + 1))
            with ThreadServer(other) as restored:
                counted = f"penchant:offered:slot/c:{BOB}"
                wait_until(lambda: restored.call(restored.engine.hot.get(counted)))  # noqa: B023
                assert answers(restored, key) == expected


def test_a_running_server_drops_what_it_knew_and_no_id_is_given_out_twice(both_storages, server, shop, cli, tmp_path):
    installation = server.installation
    shop.value_bins({ANN: "high"})
    shop.items(tea={"name": "Tea"})
    shop.slot(pinned=["tea"])
    shop.site([audience("a", "a", ">", 0)])
    server.decide()
    cli("backup", "--out", tmp_path / "backup")
    shop.value_bins({ANN: "low"})
    shop.items(tea={"hidden": True})
    server.decide(session_id="s", customer_id=ANN, features={"a": 1})
    assert "--replace" in cli("restore", tmp_path / "backup", status=2).stderr
    assert len(server.rows(decisions)) == 2

    cli("restore", tmp_path / "backup", "--replace")
    server.catch_up()
    decision = server.decide(session_id="s", customer_id=ANN, placement="slot")
    assert (decision["customer"]["value_bin"], decision["audiences"], len(decision["offers"])) == ("high", [], 1)
    Shop(installation).value_bins({ANN: "medium"})
    assert [row.id for row in server.rows(models.model_versions)] == [1, 3]


def test_ids_of_deleted_rows_stay_used_after_a_move(installation, postgres, tmp_path):
    for _ in range(3):
        Shop(installation).value_bins({ANN: "high"})
    with installation.database.write() as connection:
        connection.execute(models.model_versions.delete().filter_by(id=3))
    backup.back_up(installation, tmp_path / "backup")
    with opened(database_url=postgres.new_database()) as other:
        backup.restore(other, tmp_path / "backup")
        Shop(other).value_bins({ANN: "low"})
        assert [row.id for row in contents(other)["model_versions"]] == [1, 2, 4]


def test_a_backup_is_one_moment_while_writes_go_on(both_storages, installation, monkeypatch, tmp_path):
    shop, batches = Shop(installation), stored.batches
    shop.value_bins({ANN: "high"})
    before = contents(installation)

    def with_a_write_first(connection, table):
        writer = threading.Thread(target=shop.value_bins, args=[{BOB: "low"}])
        writer.start()
        writer.join()
        return batches(connection, table)

    monkeypatch.setattr(stored, "batches", with_a_write_first)
    backup.back_up(installation, tmp_path / "backup")
    assert contents(installation) != before
    backup.restore(installation, tmp_path / "backup", replace=True)
    assert contents(installation) == before


def test_a_bad_file_changes_nothing(both_storages, installation, cli, tmp_path):
    assert "empty" in cli("backup", "--out", tmp_path / "backup", status=2).stderr
    Shop(installation).value_bins({f"c{number}": "high" for number in range(5000)})
    cli("backup", "--out", tmp_path / "backup")
    assert "own databases" in cli("backup", "--out", installation.settings.home / "penchant.db", status=2).stderr
    Shop(installation).items(tea={})
    before, whole = contents(installation), (tmp_path / "backup").read_bytes()
    plain, middle = gzip.decompress(whole), len(whole) // 2
    for message, data in [
        ("not a Penchant backup", b""),
        ("not a Penchant backup", b"a,b\n1,2\n"),
        ("not a Penchant backup", gzip.compress(b"a,b\n1,2\n")),
        ("damaged", whole[:middle]),
        ("damaged", whole[:-4]),
        ("damaged", whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]),
        ("damaged", gzip.compress(plain[:-9])),
        ("format 2", gzip.compress(plain.replace(b"format 1", b"format 2", 1))),
        ("schema 9999", gzip.compress(plain.replace(b'"revision":"0002"', b'"revision":"9999"', 1))),
        ("another release", gzip.compress(plain.replace(b'"p_alive"', b'"alive"', 1))),
    ]:
        (tmp_path / "bad").write_bytes(data)
        assert message in cli("restore", tmp_path / "bad", "--replace", status=2).stderr
        assert contents(installation) == before


EARLIER = """
from runpy import run_path
from alembic import op

revision, down_revision = "0000", None

def upgrade():
    for script in REAL:
        run_path(script)["upgrade"]()
    op.execute("ALTER TABLE customer_values RENAME COLUMN value_bin TO tier")
"""
LATER = """
from alembic import op

revision, down_revision = "0002", "0000"

def upgrade():
    op.execute("ALTER TABLE customer_values RENAME COLUMN tier TO value_bin")
    op.execute("UPDATE customer_values SET value_bin = 'high' WHERE value_bin = 'gold'")
"""


@pytest.mark.unmigrated
def test_a_backup_of_an_earlier_schema_is_migrated(both_storages, installation, cli, monkeypatch, tmp_path):
    """In a made-up history, `value_bin` was once `tier`, and `high` was `gold`."""
    Shop(installation).value_bins({ANN: "high", BOB: "low", "cat": "low"})
    cli("backup", "--out", tmp_path / "backup")
    people.erase(installation, "customer", [BOB])
    expected = contents(installation)
    Shop(installation).items(tea={})
    plain = gzip.decompress((tmp_path / "backup").read_bytes()).replace(b'"revision":"0002"', b'"revision":"0000"')
    earlier = plain.replace(b'"value_bin"],"', b'"tier"],"', 1).replace(b"\xa4high", b"\xa4gold")
    assert b'"tier"' in earlier
    assert b"gold" in earlier
    (tmp_path / "earlier").write_bytes(gzip.compress(earlier))

    real, scripts = Path(penchant_migrations.__file__).parent, tmp_path / "migrations"
    (scripts / "versions").mkdir(parents=True)
    shutil.copy(real / "env.py", scripts)
    every = repr(sorted(map(str, (real / "versions").glob("*.py"))))
    (scripts / "versions" / "earlier.py").write_text(EARLIER.replace("REAL", every))
    (scripts / "versions" / "later.py").write_text(LATER)
    monkeypatch.setattr(migrate, "SCRIPTS", str(scripts))
    for module in (migrate, backup):
        monkeypatch.setattr(module, "REVISIONS", ("0000", "0002"))
    cli("restore", tmp_path / "earlier", "--replace")
    assert contents(installation) == expected


def test_a_restore_signs_nobody_back_in(installation, tmp_path):
    cookie = sign_in.with_key(installation, keys.create(installation, KeyOptions(role="admin")).key)
    backup.back_up(installation, tmp_path / "backup")
    sign_in.sign_out(installation, cookie)
    backup.restore(installation, tmp_path / "backup", replace=True)
    assert sign_in.holder(installation, cookie) is None


def test_a_restore_brings_back_no_key_or_webhook_that_was_withdrawn(both_storages, installation, tmp_path):
    def made():
        hook = WebhookOptions(url="https://crm.example")
        return keys.create(installation, KeyOptions(role="server")), manage.create(installation, hook)

    def working(place):
        with ThreadServer(place) as server:
            clients = [server.client(key.key) for key in (kept, revoked, rotated, replacement, later)]
            return [client.get("/metrics").status_code == 200 for client in clients]

    (kept, kept_hook), (revoked, deleted_hook), (rotated, disabled_hook) = made(), made(), made()
    backup.back_up(installation, tmp_path / "backup")
    keys.revoke(installation, revoked.id)
    replacement = keys.rotate(installation, rotated.id, keys.Rotation(grace_hours=0))
    manage.delete(installation, deleted_hook.id)
    manage.disable(installation, disabled_hook.id)
    later, later_hook = made()
    backup.back_up(installation, tmp_path / "ledger", only_erasures=True)

    backup.restore(installation, tmp_path / "backup", replace=True)
    assert working(installation) == [True, False, False, True, True]
    enabled = {hook.id: not hook.disabled for hook in manage.every(installation)}
    assert enabled == {kept_hook.id: True, disabled_hook.id: False, later_hook.id: True}

    with opened(home=tmp_path / "new", database_url=None, redis_url=None) as other:
        backup.restore(other, tmp_path / "backup", erasures=tmp_path / "ledger")
        assert working(other) == [True, False, False, False, False]
        assert deleted_hook.id not in {hook.id for hook in manage.every(other)}


def test_a_training_that_a_restore_overtakes_leaves_no_rows(installation, cli, orders, monkeypatch, tmp_path):
    Shop(installation).items(tea={})
    backup.back_up(installation, tmp_path / "backup")
    before, insert_frame = contents(installation), draft.insert_frame

    def after_a_restore(*arguments):
        backup.restore(installation, tmp_path / "backup", replace=True)
        insert_frame(*arguments)

    monkeypatch.setattr(draft, "insert_frame", after_a_restore)
    assert "was restored" in cli("train", "clv", orders, "--no-holdout", status=2).stderr
    assert contents(installation) == before


def test_a_worker_outlives_a_restore_that_deletes_its_job(installation, monkeypatch, tmp_path):
    Shop(installation).items(tea={})
    backup.back_up(installation, tmp_path / "backup")
    control.start(installation, JobRequest(kind="baskets", data="journal"))
    monkeypatch.setattr(Worker, "_attempt", lambda *_: backup.restore(installation, tmp_path / "backup", replace=True))
    Worker(installation).run_ready()
    assert control.latest(installation) == []


def test_a_row_that_postgres_cannot_hold_is_named(installation, postgres, tmp_path):
    with installation.database.write() as connection:
        connection.execute(items.insert().values(folded="a", item="a", stock=2**40, revision=1))
    backup.back_up(installation, tmp_path / "backup")
    with opened(database_url=postgres.new_database()) as other, pytest.raises(BadInput, match="row of items"):
        backup.restore(other, tmp_path / "backup")


def test_after_the_database_is_lost_a_later_list_of_erasures_still_holds(installation, cli, tmp_path):
    Shop(installation).value_bins({ANN: "high", BOB: "low", "cat": "low"})
    cli("backup", "--out", tmp_path / "old")
    people.erase(installation, "customer", [ANN])
    cli("backup", "--only-erasures", "--out", tmp_path / "erasures")
    assert ANN.encode() not in gzip.decompress((tmp_path / "erasures").read_bytes())
    assert "--erasures" in cli("restore", tmp_path / "erasures", "--replace", status=2).stderr
    with opened(home=tmp_path / "new") as other:
        people.erase(other, "customer", [BOB])  # under another key
        backup.restore(other, tmp_path / "old", erasures=tmp_path / "erasures")
        assert [row.customer_id for row in contents(other)["customer_values"]] == ["cat"]
        assert ANN.encode() not in dump(other)


def test_a_backup_without_the_journal_restores_the_rest_and_leaves_the_journal(
    both_storages, installation, cli, tmp_path
):
    write(installation, [{"at": ago(), "session_id": "s", "features": {"a": 1}}], [{"at": ago(), "value": 5.0}])
    cli("items", "set", "tea", "--stock", 1)
    written = cli.json("backup", "--without-journal", "--out", tmp_path / "backup")["rows"]
    assert (written["items"], written.keys() & {"decisions", "events", "orders"}) == (1, set())
    cli("items", "set", "tea", "--stock", 2)
    cli("restore", tmp_path / "backup", "--replace")
    with installation.database.read() as connection:
        left = [connection.scalar(select(one)) for one in (items.c.stock, decisions.c.features, orders.c.revenue)]
    assert left == [1, {"a": 1}, 5]
