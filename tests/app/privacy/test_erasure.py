"""Exporting and erasing people, with the proof in a dump of each store."""

import io
import json
import pickle
import pkgutil
import sqlite3
from contextlib import closing
from datetime import timedelta

import polars as pl
import pytest

from penchant.domain.errors import Unavailable
from penchant.domain.reading import ReadOptions
from penchant.operations import backup, people
from penchant.operations.installation import Installation
from penchant.operations.jobs import uploads
from penchant.storage import models
from penchant.storage.decisions import decisions
from penchant.storage.events import events
from penchant.storage.exposures import exposures
from penchant.storage.privacy import version_rows
from penchant.storage.privacy.sqlite_wipe import wipe_deleted
from penchant.storage.traits import customer_traits
from penchant.storage.webhooks.outbox import outbox
from penchant.tables.reader import open_table
from penchant.training.erased import without_erased
from penchant.training.propensity.options import Options
from tests.app.integrations.target.calls import Target, execute, mbox
from tests.dumps import dump
from tests.servers import ProcessServer, ThreadServer, redis_cluster
from tests.services import Postgres, Redis, wait_until
from tests.shop import Shop, audience

ANN, BOB = "ann-7f3a", "bob-91c2"
TEA = {"type": "purchase", "items": [{"item": "tea", "price": 3}]}
KINDS = {
    "clv": ["--no-holdout"],
    "baskets": [],
    "recommender": ["--method", "best_sellers"],
    "propensity": ["--target", "bought", "--drop", "order", "--segments", "2", "--depth", "2"],
}


def visit(server, session, visitor, customer=None, **more):
    return server.decide(placement="slot", session_id=session, visitor_id=visitor, customer_id=customer, **more)


def erase(server, kind, person):
    return people.erase(server.installation, kind, [person])


def test_an_erased_customer_is_in_no_dump_even_after_rollback_retraining_and_restore(
    both_storages, server, slot, cli, orders, tmp_path
):
    installation = server.installation
    for kind in [*KINDS, "clv"]:
        cli("train", kind, orders, *KINDS[kind])
    server.catch_up()
    for who, name in (ANN, "ann"), (BOB, "bob"):
        visit(server, f"{name}-early-session", f"{name}-device", features={"note": f"{name}-secret"})
        visit(server, f"{name}-late-session", f"{name}-device")
        visit(server, f"{name}-late-session", f"{name}-device", who)
        server.events(TEA | {"customer_id": who})
        with installation.database.write() as connection:
            now, mine = installation.now(), {"customer_id": who}
            connection.execute(
                customer_traits.insert().values(
                    **mine, traits={"a": 1}, audiences={}, times={}, reported_at=now, revision=1
                )
            )
            message = {"id": name, "webhook_id": "w", "type": "t", "body": json.dumps(mine), "created_at": now}
            connection.execute(outbox.insert().values(**mine, **message))
        uploads.save(installation, "some.csv", io.BytesIO(f"customer,item\n{who},tea\n".encode()))
    cli("backup", "--out", tmp_path / "old.backup")

    def traces(name):
        everything = dump(installation, server)
        marks = {"ann": ANN, "bob": BOB}[name], *(f"{name}-{end}" for end in ("device", "early", "late", "secret"))
        return sum(mark.encode() in everything for mark in marks)

    exported = server.admin.get(f"/customers/{ANN}")
    counts = {table: len(rows) for table, rows in exported.json()["rows"].items()}
    own = pl.read_csv(orders).filter(customer_id=ANN)
    assert counts == {
        "decisions": 3,
        "events": 1,
        "exposures": 1,
        "customer_traits": 1,
        "outbox": 1,
        "customer_values": 2,
        "customer_histories": 1,
        "customer_purchases": 2,
        "model_rows": 5 * own.height + own["order"].n_unique(),  # each version's lines, and the baskets
    }
    baskets = [row["items"] for row in exported.json()["rows"]["model_rows"] if "items" in row]
    assert sorted(item for basket in baskets for item in basket) == sorted(own["item"])
    assert exported.json()["hot_state"]["penchant:session:{ann-early-session}"]["note"] == "ann-secret"
    assert "bob" not in exported.text
    assert (traces("ann"), traces("bob")) == (5, 5)

    erased = server.admin.delete(f"/customers/{ANN}").json()
    assert erased == {"rows": counts, "sessions": 2, "visitors": 1, "shared_devices": 0, "uploads": 1}
    assert (traces("ann"), traces("bob"), len(uploads.every(installation))) == (0, 5, 1)

    cli("models", "rollback", "clv")
    for kind, options in KINDS.items():
        assert "Left out the rows of people who were erased." in cli.json("train", kind, orders, *options)["notes"]
    assert (traces("ann"), traces("bob")) == (0, 5)
    assert cli.json("restore", tmp_path / "old.backup", "--replace")["erased_again"] == sum(counts.values())
    assert (traces("ann"), traces("bob")) == (0, 5)
    cli("audiences", "find", "bought", "--reach", "0.5")


@pytest.fixture
def family(server, slot, shop):
    """A device on which Ann hands her session to Bob, Bob comes again, and somebody browses without signing in."""
    shop.site([audience("a", "a", ">", 0)])
    for customer, note in (None, "ann"), (ANN, "ann"), (None, "ann"), (BOB, "bob"), (None, "bob"):
        visit(server, "handed-over", "family-pc", customer, features={"by": note, "a": 1})
    visit(server, "bobs", "family-pc", BOB, features={"by": "bob"})
    visit(server, "guests", "family-pc", features={"by": "guest"})


def left(server):
    return sorted(row.features["by"] for row in server.rows(decisions))


def test_on_a_shared_device_a_customer_has_only_their_own_sessions(both_storages, server, family):
    dossier = people.export(server.installation, "customer", ANN)
    assert [row["features"]["by"] for row in dossier.rows["decisions"]] == ["ann"] * 3
    assert BOB not in dossier.model_dump_json()
    assert "exposures" not in people.export(server.installation, "customer", BOB).rows
    outcome = erase(server, "customer", ANN)
    assert (outcome.rows, outcome.shared_devices) == ({"decisions": 3, "exposures": 1}, 1)
    assert left(server) == ["bob", "bob", "bob", "guest"]
    assert ANN.encode() not in dump(server.installation, server)
    again = visit(server, "handed-over", "family-pc", BOB)
    assert (again["audiences"], again["offers"]) == (["a"], [])


def test_a_shared_device_is_erased_without_its_customers_sessions(server, family):
    assert len(people.export(server.installation, "visitor", "family-pc").rows["decisions"]) == 1
    assert server.admin.delete("/visitors/family-pc").json()["rows"] == {"decisions": 1, "exposures": 1}
    assert left(server) == ["ann"] * 3 + ["bob"] * 3
    assert b"family-pc" not in dump(server.installation, server)


def test_a_visitor_goes_without_the_customer_of_that_id_or_their_customers_other_rows(server, slot, shop):
    shop.value_bins({"42": "high", ANN: "low"})
    visit(server, "on-this-device", "42", ANN)
    server.events(TEA | {"customer_id": ANN})
    visit(server, "on-another", "43", ANN)
    assert erase(server, "visitor", "42").rows == {"decisions": 1, "exposures": 1}
    assert [(row.customer_id, row.visitor_id) for row in server.rows(events)] == [(ANN, None)]
    assert [row.visitor_id for row in server.rows(exposures)] == ["43"]
    assert [server.decide(customer_id=who)["customer"]["value_bin"] for who in ("42", ANN)] == ["high", "low"]


def test_a_customer_id_that_target_took_as_a_browsers_visitor_is_erased_with_the_customer(both_storages, server, slot):
    browser, address = Target(server, "browser", assume_consent=True), "ann@mail.shop.example"
    for ids in {"marketingCloudVisitorId": address}, {"thirdPartyId": "42"}, {"tntId": "43"}:
        browser.deliver(**execute(mbox("slot"), id=ids))
    browser.deliver(**execute({"name": "thanks", "order": {"id": "1"}}, id={"thirdPartyId": "44"}))
    erased = people.erase(server.installation, "customer", [address, "42", "43", "44"])
    assert erased.rows == {"decisions": 2, "events": 1, "exposures": 2}
    assert [(row.visitor_id, row.customer_id) for row in server.rows(decisions)] == [("43", None)]
    assert address.encode() not in dump(server.installation)


@pytest.mark.parametrize("both_storages", ["production"], indirect=True)
@pytest.mark.parametrize(
    "query", ["penchant.serving.profiles.read_profiles", "penchant.serving.rebuilding.offers_between"]
)
def test_rebuilding_redis_leaves_out_someone_who_is_erased_meanwhile(both_storages, installation, monkeypatch, query):
    shop, read = Shop(installation), pkgutil.resolve_name(query)
    with ThreadServer(installation) as server:
        shop.slot(pinned=["tea"])
        server.decide(placement="slot", customer_id=ANN)

        def read_then_erase(*arguments):
            found = read(*arguments)
            people.erase(installation, "customer", [ANN])
            return found

        monkeypatch.setattr(query, read_then_erase)
        if "profiles" in query:
            shop.value_bins({ANN: "high"})
        else:
            shop.slot(pinned=["tea"], cap={"times": 1})
        done = "penchant:done:" + ("profiles" if "profiles" in query else "offer-counts")
        wait_until(lambda: server.call(server.engine.hot.get(done)))
        assert ANN.encode() not in dump(installation)


def test_someone_who_comes_back_is_a_stranger_whom_the_old_request_and_a_restore_leave_alone(
    server, slot, cli, tmp_path
):
    odd_id, asked_at = "a/b é%'}", server.installation.now()
    first = visit(server, "s", None, odd_id)
    server.events({"type": "click", "session_id": "s", "decision_id": first["decision_id"]})
    assert server.admin.delete("/customers/a%2Fb%20%C3%A9%25'}").json()["rows"] == {"decisions": 1, "events": 1}
    assert visit(server, "s", None, odd_id)["offers"] == first["offers"] != []
    assert people.erase(server.installation, "customer", [odd_id], asked_at).rows == {}
    cli("backup", "--out", tmp_path / "backup")
    cli("restore", tmp_path / "backup", "--replace")
    cli("customers", "export", odd_id, "--out", tmp_path / "them.json")
    exported = json.loads((tmp_path / "them.json").read_text())
    assert exported["erased_at"]
    assert [row["sequence"] for row in exported["rows"]["decisions"]] == [1]
    assert "blank" in cli("customers", "erase", " ", status=2).stderr
    assert server.admin.delete("/customers/%00").status_code == 422
    assert server.http.delete(f"/v1/admin/customers/{ANN}").status_code == 403


def test_the_commands_clear_the_memory_of_a_server_in_another_process(installation, cli, tmp_path):
    Shop(installation).site([audience("a", "a", ">", 0)])
    with ProcessServer(installation, decision_deadline_ms=30_000) as server:

        def remembered():
            return [who for who in (ANN, BOB) if server.decide(session_id=who, customer_id=who)["audiences"]]

        for who in ANN, BOB:
            server.decide(session_id=who, customer_id=who, features={"a": 1})
        cli("backup", "--out", tmp_path / "backup")
        assert "Live sessions" in cli("customers", "export", ANN).stdout
        cli("customers", "erase", ANN)
        assert ANN.encode() not in dump(installation)
        assert remembered() == [BOB]
        cli("restore", tmp_path / "backup", "--replace")
        assert remembered() == []
    assert ANN not in server.log.read_text()


def test_a_backlog_does_not_write_those_who_were_erased_while_it_waited(settings, monkeypatch):
    monkeypatch.setattr("penchant.serving.journal.RETRY_SECONDS", 0.01)
    with Postgres() as postgres, Redis() as redis:
        shared = {"database_url": postgres.new_database(), "redis_url": redis.url()}
        installation = Installation.open(settings.model_copy(update=shared), "tester")
        with ThreadServer(installation) as server:
            server.decide()
            # The worker's own way to the database comes back later than the command's.
            cut_off = {"now": True}
            connect = server.engine.database._connect

            def unless_cut_off():
                if cut_off["now"]:
                    raise Unavailable("The database is not available.")
                return connect()

            monkeypatch.setattr(server.engine.database, "_connect", unless_cut_off)
            postgres.stop()
            for session, customer in ("ann-session", None), ("ann-session", ANN), ("bob-session", BOB):
                assert "journal" in server.decide(session_id=session, customer_id=customer)["degraded"]
            postgres.start()
            assert people.erase(installation, "customer", [ANN]).rows == {}
            cut_off["now"] = False
            wait_until(lambda: not server.engine.journal.behind)
            assert [row.customer_id for row in server.rows(decisions)] == [None, BOB]
            assert b"ann-" not in dump(installation)
            redis.stop()
            with pytest.raises(Unavailable, match="Redis"):
                people.erase(installation, "customer", [BOB])
            assert len(server.rows(decisions)) == 2
        installation.database.close()


def test_someone_erased_during_a_training_is_not_in_its_version(installation, cli, orders, monkeypatch):
    for kind in "clv", "baskets":
        who = {"clv": ANN, "baskets": BOB}[kind]

        def erase_first(*arguments, who=who, pieces=models.pieces):
            monkeypatch.setattr(models, "pieces", pieces)
            people.erase(installation, "customer", [who])
            return pieces(*arguments)

        monkeypatch.setattr(models, "pieces", erase_first)
        cli("train", kind, orders, *KINDS[kind])
        assert who.encode() not in dump(installation)


def test_a_part_that_a_killed_training_left_unfinished_goes_whole(installation):
    data = version_rows.as_parquet(pl.DataFrame({"customer_id": [ANN]}))[:-10]
    with installation.database.write() as connection:
        for age in timedelta(0), timedelta(hours=1):
            draft = models.add_draft(connection, "m", models.Gate(passed=True, reason=""), installation.now() - age)
            models.add_piece(connection, draft, "rows/sample", 0, data)
    people.erase(installation, "customer", [ANN])
    with installation.database.read() as connection:
        assert [part.version_id for part in version_rows.parts(connection)] == [1]


def test_every_way_of_reading_drops_erased_ids_however_they_are_spelled(installation, tmp_path):
    people.erase(installation, "customer", ["17850", "1"])
    people.erase(installation, "visitor", ["7"])
    (tmp_path / "a.csv").write_text("Who,Visitor ID,n\n17850.0,1,1\n 17850 ,2,2\n7,3,3\n,4,4\n8,7,5\n")
    (tmp_path / "b.csv").write_text("n,who,visitor id\n6,17850,6\n")
    (tmp_path / "flags.txt").write_text("member,n\n1,1\n0,2\n")

    def opened(name, **options):
        table = open_table(str(tmp_path / name), ReadOptions())
        return without_erased(table, installation.database, "propensity", Options(target="n", **options))

    table, types = opened("*.csv", id="who"), {"n": "number"}
    partitions = pickle.loads(pickle.dumps(table.partitions(types)))
    for frames in [table.read(types)], table.batches(types), [read() for read in partitions]:
        assert pl.concat(frames)["n"].to_list() == [3, 4]
    assert opened("flags.txt").read(types).height == 2


def test_copies_in_the_slack_of_sqlites_pages_go_too(installation):
    ids = [f"person-{number * 2654435761 % 2**32:010d}" for number in range(40_000)]
    with installation.database.write() as connection:
        connection.exec_driver_sql("CREATE TABLE people (id TEXT PRIMARY KEY)")
        connection.exec_driver_sql("INSERT INTO people VALUES (?)", [(one,) for one in ids])
        connection.exec_driver_sql("DELETE FROM people WHERE id = ?", [(one,) for one in ids[::2]])
    wipe_deleted(installation.database, [])
    held = {f"person-{rest[:10].decode()}" for rest in dump(installation).split(b"person-")[1:] if rest[:10].isdigit()}
    leftover = min(held & set(ids[::2]))
    wipe_deleted(installation.database, [leftover])
    assert leftover.encode() not in dump(installation)


def test_an_erasure_says_when_a_long_read_keeps_the_old_rows_in_the_log(installation, monkeypatch):
    monkeypatch.setattr("penchant.storage.privacy.sqlite_wipe.PATIENCE_SECONDS", 0)
    Shop(installation).value_bins({ANN: "high"})
    with closing(sqlite3.connect(installation.settings.home / "penchant.db")) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM customer_values")
        with pytest.raises(Unavailable, match="long read"):
            people.erase(installation, "customer", [ANN])
    people.erase(installation, "customer", [ANN])
    assert ANN.encode() not in dump(installation)


def test_two_erasures_that_rewrite_one_part_at_once_both_hold(both_storages, installation):
    database, now = installation.database, installation.now()
    with database.write() as connection:
        draft = models.add_draft(connection, "m", models.Gate(passed=True, reason=""), now)
        part = version_rows.as_parquet(pl.DataFrame({"customer_id": [ANN, BOB, "cat", None]}))
        models.add_piece(connection, draft, "rows/sample", 0, part)

    def ann_after_bob(_):
        version_rows.remove(database, lambda _: [BOB], now)
        return [ANN]

    assert version_rows.remove(database, ann_after_bob, now) == 1
    (stored,) = ThreadServer(installation).rows(models.version_parts)
    assert pl.read_parquet(stored.data)["customer_id"].to_list() == ["cat", None]


def test_erasure_and_restore_reach_every_node_of_a_redis_cluster(settings, tmp_path):
    def keys():
        found = []
        for node in nodes:
            with node.client() as client:
                found += [key.decode() for key in client.scan_iter("*session*")]
        return sorted(found)

    with redis_cluster() as nodes:
        installation = Installation.open(settings.model_copy(update={"redis_url": nodes[0].url()}), "tester")
        with ThreadServer(installation) as server:
            for number in range(20):
                server.decide(session_id=f"{number:02d}", customer_id=ANN if number < 10 else BOB)
        people.erase(installation, "customer", [ANN])
        assert keys() == [f"penchant:session:{{{number}}}" for number in range(10, 20)]
        backup.back_up(installation, tmp_path / "backup")
        with nodes[0].client() as client:
            client.set("{b}another-program's session", "1")
        backup.restore(installation, tmp_path / "backup", replace=True)
        assert keys() == ["{b}another-program's session"]
        installation.database.close()


def test_a_short_id_takes_only_the_uploads_in_which_it_may_be_a_person(installation):
    files = {
        "kept-order": "order,customer,quantity,seat\n100142,7,42,42\n42,142,1,42A",
        "kept-without-customers": "order,price,note\n42,42,flight 42",
        "kept-longer-name": "customer,note\njoanna,annual",
        "customer": "order,Customer ID\n1,42.0",
        "unknown-header": "order,konto\n1,42",
        "free-text": "order,note\n1,ask ann first",
    }
    for name, content in files.items():
        uploads.save(installation, f"{name}.csv", io.BytesIO(content.encode()))
    assert people.erase(installation, "customer", ["42", "ann"]).uploads == 3
    assert {upload.filename for upload in uploads.every(installation)} == {f"{n}.csv" for n in files if "kept" in n}
