"""Keeps a second server off an installation whose hot state is in the first one's memory."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from penchant.domain.errors import Conflict


@contextmanager
def sole_server(home: Path, wait_seconds: float = 1) -> Iterator[None]:
    """SQLite's file lock works on every platform, and ends with the process however that ends."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with closing(sqlite3.connect(home / "server.lock", timeout=wait_seconds, isolation_level=None)) as lock:
        try:
            lock.executescript("PRAGMA journal_mode=OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            raise Conflict(f"A server is already running on {home}. To run several, set PENCHANT_REDIS_URL.") from None
        yield


def is_served(home: Path) -> bool:
    try:
        with sole_server(home, wait_seconds=0):
            return False
    except Conflict:
        return True
