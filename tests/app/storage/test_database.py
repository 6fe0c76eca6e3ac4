from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime

import polars as pl
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Boolean, Column, Date, Float, Integer, MetaData, Table, Text, select, text

import penchant_migrations
from penchant.storage import revisions
from penchant.storage.database import Database
from penchant.storage.decisions import decisions
from penchant.storage.frames import BATCH_ROWS, insert_frame, select_frames
from penchant.storage.metadata import Moment
from penchant.storage.pruning import delete_in_batches
from penchant.storage.schema import metadata
from tests.services import free_port


@pytest.mark.unmigrated
def test_the_migrations_build_the_declared_schema(both_storages, installation):
    with installation.database.read() as connection:
        if both_storages == "production":  # where the view `decisions` and the partitions are not declared
            assert connection.execute(text("SELECT * FROM decisions")).keys() == decisions.c.keys()
            connection.exec_driver_sql(
                "DROP VIEW decisions; DROP TABLE decision_shapes, decision_rows_latest, displays_latest, events_latest;"
                "ALTER TABLE decision_rows DROP shape, DROP feature_values, DROP offered_items, "
                + ", ".join(f"ALTER {column.name} SET NOT NULL" for column in decisions.c if not column.nullable)
                + "; ALTER TABLE decision_rows RENAME TO decisions"
            )
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_the_listed_revisions_are_alembics():
    scripts = ScriptDirectory(penchant_migrations.__path__[0]).walk_revisions()
    assert tuple(script.revision for script in scripts)[::-1] == penchant_migrations.REVISIONS


def test_concurrent_changes_each_get_their_own_revision(both_storages, installation):
    def change(_):
        with installation.database.write() as connection:
            revisions.current(connection)
            return revisions.bump(connection, "site")

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(change, range(40))) == list(range(1, 41))


def test_a_database_from_a_later_release_is_refused(both_storages, installation, cli):
    with installation.database.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    assert "Upgrade Penchant" in cli("models", "list", status=2).stderr


def test_a_database_that_is_down_is_named_without_its_password(monkeypatch, cli):
    monkeypatch.setenv("PENCHANT_DATABASE_URL", f"postgresql://shop:hunter2@127.0.0.1:{free_port()}/shop")
    message = cli("models", "list", status=1).stderr
    assert "database is not available" in message
    assert "hunter2" not in message


@pytest.fixture
def scratch(both_storages, settings):
    kinds = {"n": Integer, "word": Text, "x": Float, "flag": Boolean, "day": Date, "at": Moment}
    table = Table("scratch", MetaData(), *(Column(name, kind, primary_key=name == "n") for name, kind in kinds.items()))
    database = Database(settings)
    with database.write() as connection:
        table.create(connection)
    yield database, table
    database.close()


def test_a_frame_comes_back_from_a_table_unchanged(scratch):
    database, table = scratch
    frame = pl.DataFrame(
        {
            "n": [1, 2, 3, 4],
            "word": ['a,"b"\nc', "", None, "\\."],
            "x": [0.1 + 0.2, None, 1e-300, -5.0],
            "flag": [True, False, None, True],
            "day": [date(2027, 1, 2), None, date(1997, 9, 30), None],
            "at": [datetime(2027, 1, 2, 3, 4, 5, 6, UTC), None, None, None],
        }
    )
    insert_frame(database, table, frame)
    assert pl.concat(select_frames(database, select(table).order_by(table.c.n))).equals(frame)


def test_deleting_in_batches_takes_all_that_match_and_no_more(scratch):
    database, table = scratch
    insert_frame(database, table, pl.DataFrame({"n": range(BATCH_ROWS + 10)}))
    assert delete_in_batches(database, table, table.c.n >= 3) == BATCH_ROWS + 7
    assert pl.concat(select_frames(database, select(table.c.n)))["n"].to_list() == [0, 1, 2]
