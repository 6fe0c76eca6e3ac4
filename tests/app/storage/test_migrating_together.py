import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest
from sqlalchemy import text

from penchant.domain.settings import Settings
from penchant.storage import revisions
from penchant.storage.database import Database

REPLICAS = 6
# Forked from one process that has done its imports, so that the replicas really do reach the database together.
START_TOGETHER = f"""
import multiprocessing, sys
import alembic.command, psycopg
from penchant.domain.settings import Settings
from penchant.storage import revisions
from penchant.storage.database import Database

def replica():
    database = Database(Settings())
    database.engine
    together.wait()
    with database.write() as connection:
        revisions.bump(connection, "site")

forking = multiprocessing.get_context("fork")
together = forking.Barrier({REPLICAS})
replicas = [forking.Process(target=replica) for _ in range({REPLICAS})]
for each in replicas:
    each.start()
for each in replicas:
    each.join()
sys.exit(any(each.exitcode for each in replicas))
"""


def test_replicas_that_start_together_on_an_empty_database_all_come_up(both_storages):
    started = subprocess.run([sys.executable, "-c", START_TOGETHER], capture_output=True, text=True, timeout=120)
    assert started.returncode == 0, started.stderr
    database = Database(Settings())
    with database.write() as connection:
        assert connection.scalar(text("SELECT count(*) FROM alembic_version")) == 1
        assert revisions.bump(connection, "site") == REPLICAS + 1
    database.close()


@pytest.mark.unmigrated
def test_a_new_sqlite_file_that_another_process_is_writing_is_waited_for(installation):
    installation.settings.home.mkdir()
    path = installation.settings.home / "penchant.db"
    with closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        threading.Timer(0.3, other.rollback).start()
        with installation.database.read() as connection:
            assert connection.scalar(text("PRAGMA journal_mode")) == "wal"
