"""Takes deleted rows out of SQLite's files too: out of the write-ahead log, and out of the slack in its pages."""

import time
from collections.abc import Collection
from functools import cache
from io import FileIO
from pathlib import Path
from threading import Lock

from penchant.domain.errors import Unavailable
from penchant.storage.database import SQLITE_WAIT_SECONDS, Database

PATIENCE_SECONDS = 20
MOST_SEARCHED = 100
"""Past this many ids, rebuilding the file is quicker than looking for them."""
CHUNK_BYTES = 2**20

_searching = Lock()


def wipe_deleted(database: Database, ids: Collection[str]) -> None:
    """`secure_delete` zeroes a deleted row, but not the copies that it left when it was moved between pages.

    Only VACUUM removes those, and it holds up the journal, so it runs only if one of `ids` is still in the file.
    """
    if database.engine.dialect.name != "sqlite":
        return
    _empty_log(database)
    if len(ids) > MOST_SEARCHED or _holds(Path(str(database.engine.url.database)), ids):
        with database.read() as connection:
            connection.exec_driver_sql("ROLLBACK")
            connection.exec_driver_sql("VACUUM")
        _empty_log(database)


def _empty_log(database: Database) -> None:
    """Writers wait while a checkpoint waits for readers, so each try is brief."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    with database.engine.connect() as connection:
        connection.exec_driver_sql("PRAGMA busy_timeout=50")
        try:
            while connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                if time.monotonic() > deadline:
                    raise Unavailable(
                        "The rows are gone, but a long read, such as a backup, keeps old copies of them in SQLite's "
                        "log. Do this again when it has ended."
                    )
                time.sleep(0.1)
        finally:
            connection.exec_driver_sql(f"PRAGMA busy_timeout={SQLITE_WAIT_SECONDS * 1000}")


def _holds(path: Path, ids: Collection[str]) -> bool:
    wanted = [text.encode() for text in ids]
    overlap = max(map(len, wanted), default=0)
    with _searching:
        file = _kept_open(path, path.stat().st_ino)
        for start in range(0, path.stat().st_size, CHUNK_BYTES):
            file.seek(start)
            chunk = file.read(CHUNK_BYTES + overlap)
            if any(text in chunk for text in wanted):
                return True
    return False


@cache
def _kept_open(path: Path, inode: int) -> FileIO:
    """Never closed: on POSIX, closing any handle of a file drops the locks that SQLite holds on it in this process."""
    return FileIO(path)
