"""Backup, restore and erasure on a simulated journal, beside each database's own dump. Needs Postgres."""

import os
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from hashlib import md5
from pathlib import Path

import polars as pl
from harness import against_limit, against_peer, best_seconds, command_cost, python_cost
from sqlalchemy import func, select

from penchant.domain.settings import Settings
from penchant.storage import journal
from penchant.storage.database import Database
from penchant.storage.decisions import add_decisions, decisions
from penchant.storage.privacy import erasure
from penchant.tables.reader import table_from
from penchant.training.erased import without_erased
from penchant_models.config import Strict

sys.path.append(str(Path(__file__).resolve().parents[2]))
from tests.services import Postgres, program

DECISIONS = int(os.environ.get("DECISIONS", "300000"))
SQLITE_DUMP = """
import gzip, sqlite3, sys
with gzip.open(sys.argv[2], "wt", compresslevel=2) as file:
    file.writelines(sqlite3.connect(sys.argv[1]).iterdump())
"""


def name(kind: str, number: int) -> str:
    return md5(f"{kind}{number}".encode(), usedforsecurity=False).hexdigest()


def fill(database: Database) -> None:
    """Five decisions a session, and four sessions a customer."""
    start = datetime.now(UTC) - timedelta(seconds=DECISIONS)
    empty = {"holdback": False, "cart": [], "versions": {"bags": 1}, "segments": {}, "audiences": [], "degraded": []}
    for first in range(0, DECISIONS, 10_000):
        rows = [
            empty
            | {"id": f"{n:012x}{name('d', n)[:20]}", "at": start + timedelta(seconds=n), "placement": "extras"}
            | {
                f"{kind}_id": name(kind, n // size)
                for kind, size in (("session", 5), ("visitor", 20), ("customer", 20))
            }
            | {"features": {"stay": n % 30, "party": n % 7, "route": f"R{n % 811}"}, "scores": {"bags": n % 997 / 997}}
            | {"offers": [{"item": f"item-{n * step % 4001}", "source": "baskets"} for step in (1, 3, 7)]}
            for n in range(first, first + 10_000)
        ]
        with database.write() as connection:
            add_decisions(connection, [journal.encode(row) for row in rows])  # type: ignore[arg-type]


def count(settings: Settings) -> int:
    database = Database(settings)
    with database.read() as connection:
        found = connection.execute(select(func.count()).select_from(decisions)).scalar_one()
    database.close()
    return found


def seconds_of(*command: object) -> float:
    return best_seconds(lambda: subprocess.run(list(map(str, command)), check=True), runs=1)


def backups(folder: Path, postgres: Postgres) -> None:
    home, url, file, job = str(folder / "home"), postgres.new_database(), folder / "backup", f"{DECISIONS:,} decisions"
    database = Database(Settings(home=Path(home)))
    fill(database)
    database.close()
    embedded = command_cost("backup", "--out", file, PENCHANT_HOME=home)
    peer = python_cost("-c", SQLITE_DUMP, f"{home}/penchant.db", folder / "dump.gz")
    moved = command_cost("restore", file, PENCHANT_DATABASE_URL=url)
    assert count(Settings(database_url=url)) == DECISIONS
    against_peer(f"Back up SQLite, {job}", embedded.seconds, "SQLite's dump, gzipped", peer.seconds, 2)
    ours = command_cost("backup", "--out", file, PENCHANT_DATABASE_URL=url)
    dump = seconds_of(program("pg_dump"), "-Fc", "-f", folder / "dump", url)
    against_peer(f"Back up Postgres, {job}", ours.seconds, "pg_dump -Fc", dump, 2)
    restore = seconds_of(program("pg_restore"), "-1", "-d", postgres.new_database(), folder / "dump")
    against_peer(f"Restore to Postgres, {job}", moved.seconds, "pg_restore", restore, 2)
    against_limit("Memory of a backup or restore", max(one.megabytes for one in (embedded, ours, moved)), 300, "MB")
    for store, place in ("SQLite", {"PENCHANT_HOME": home}), ("Postgres", {"PENCHANT_DATABASE_URL": url}):
        erased = command_cost("customers", "erase", name("customer", 7), **place)
        against_limit(f"Erase a customer from {store}, {job}", erased.seconds, 3, "s")
    assert count(Settings(database_url=url)) == count(Settings(home=Path(home))) == DECISIONS - 20


def screening(folder: Path) -> None:
    database = Database(Settings(home=folder / "screening"))
    lines = pl.select(customer_id=pl.format("c{}", pl.int_range(2_000_000) * 7919 % 200_000))
    with database.write() as connection:
        erasure.record(connection, {"customer": [f"c{n}" for n in range(10_000)]}, datetime.now(UTC))

    def read() -> None:
        assert (
            without_erased(table_from(lines), database, "clv", Strict()).read({"customer_id": "id"}).height == 1_900_000
        )

    against_limit("Leave 10,000 erased customers out of 2,000,000 lines", best_seconds(read), 1, "s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary, Postgres() as server:
        backups(Path(temporary), server)
        screening(Path(temporary))
