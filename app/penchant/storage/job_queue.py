"""Hands the ids of jobs to workers, on Huey: in Postgres, which wakes them, or in a file beside SQLite.

The jobs table is the truth. An id that is lost here is offered again, and one that comes twice is claimed once.
"""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from penchant.domain.errors import Unavailable
from penchant.domain.settings import Settings
from penchant.storage.database import Database

WAIT_SECONDS = 1


class JobQueue:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings, self._database = settings, database

    def offer(self, job_ids: Iterable[int]) -> None:
        """Only when the queue has run dry, so that it stays short while no worker takes from it."""
        with self._reached() as storage:
            if not storage.queue_size():
                for job_id in job_ids:
                    storage.enqueue(b"%d" % job_id)

    def take(self) -> int | None:
        """Waits a moment for an id."""
        with self._reached() as storage:
            data = storage.dequeue()
        if data is None and not self._settings.database_url:
            time.sleep(WAIT_SECONDS)
        return None if data is None else int(bytes(data))

    def close(self) -> None:
        if storage := vars(self).pop("_storage", None):
            storage.close()

    @cached_property
    def _storage(self) -> Any:
        from huey.storage import PostgresStorage, SqliteStorage

        if not self._settings.database_url:
            return SqliteStorage("penchant", str(self._settings.home / "queue.db"))
        dsn = self._database.engine.url.set(drivername="postgresql").render_as_string(hide_password=False)
        return PostgresStorage("penchant", dsn, read_timeout=WAIT_SECONDS)

    @contextmanager
    def _reached(self) -> Iterator[Any]:
        try:
            yield self._storage
        except (sqlite3.Error, self._database.engine.dialect.loaded_dbapi.Error) as error:
            self.close()
            raise Unavailable(f"The job queue is not available: {str(error).partition(chr(10))[0]}") from error
