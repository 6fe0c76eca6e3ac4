"""The record: SQLite in the home folder, or Postgres by URL, migrated when it is opened."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import cached_property

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, OperationalError, TimeoutError

from penchant.domain.errors import Unavailable
from penchant.domain.settings import Settings
from penchant.storage.clock import Clock
from penchant.storage.migrate import is_current, migrate, revision_of, upgrade_to
from penchant_models.errors import BadInput

SQLITE_WAIT_SECONDS = 30
CONNECT_SECONDS = 5
UPGRADE_WAIT_SECONDS = 2
_MIGRATING = threading.Lock()
"""Alembic keeps the migration that is under way in a global."""
_NOTICE_DEAD_SERVERS = {
    "connect_timeout": str(CONNECT_SECONDS),
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "30000",
}


class Database:
    """Connects on first use, so that a server can start while Postgres is down.

    If it is `hurried`, as a server's is, Postgres cancels a statement that runs past `Settings.statement_seconds`.
    """

    def __init__(self, settings: Settings, *, hurried: bool = False) -> None:
        self.clock = Clock()
        self._settings, self._hurried = settings, hurried
        self._setup = transaction_setup(settings.statement_seconds if hurried else None)
        self._migrated = False
        self._opening = threading.Lock()
        self._upgrade: Future[None] | None = None

    @cached_property
    def engine(self) -> Engine:
        url = self._settings.database_url
        return _postgres(url) if url else _sqlite(self._settings)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A transaction that sees one moment of the database, and commits nothing."""
        with self._connect() as connection:
            if connection.dialect.name == "sqlite":
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ").exec_driver_sql(self._setup)
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that commits unless the block raises. Keep it short: SQLite has one writer at a time."""
        with self._connect() as connection, _writing(connection):
            if connection.dialect.name != "sqlite":
                connection.exec_driver_sql(self._setup)
            yield connection

    @contextmanager
    def as_of(self, revision: str) -> Iterator[Connection]:
        """A write transaction on a new database, which gets that schema. The next use migrates it to this release's."""
        with self._unchecked_write() as connection:
            upgrade_to(connection, revision)
            yield connection

    def set_clock(self) -> float:
        """See `Clock.set`."""
        with self.read() as connection:
            return self.clock.set(connection)

    def close(self) -> None:
        if "engine" in vars(self):
            self.engine.dispose()

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        try:
            if not self._migrated:
                self._open()
            with self.engine.connect() as connection:
                yield connection
        except (OperationalError, TimeoutError) as error:
            cause = str(getattr(error, "orig", "every connection is busy")).partition("\n")[0]
            if "statement timeout" in cause:
                raise Unavailable("The database took longer than PENCHANT_STATEMENT_SECONDS allows.") from error
            raise Unavailable(f"The database is not available: {cause}") from error

    def _open(self) -> None:
        with self.engine.connect() as connection:
            is_due, is_new = not is_current(connection), revision_of(connection) is None
            self.clock.set(connection)
        if is_due and self._hurried and not is_new and self.engine.dialect.name == "postgresql":
            self._upgrade_aside()
        elif is_due:
            self._migrate()
        self._migrated = True

    def _migrate(self) -> None:
        with _MIGRATING:
            migrate(self.engine, self._unchecked_write)

    def _upgrade_aside(self) -> None:
        """A server does not wait for a long upgrade. Meanwhile it decides as it does while the database is down."""
        with self._opening:
            if self._upgrade is None:
                self._upgrade = upgrade = Future[None]()
                threading.Thread(target=_fulfil, args=(upgrade, self._migrate), daemon=True).start()
                wait([upgrade], UPGRADE_WAIT_SECONDS)
            if not self._upgrade.done():
                raise Unavailable("The database is being upgraded.")
            upgrade, self._upgrade = self._upgrade, None
        upgrade.result()

    @contextmanager
    def _unchecked_write(self) -> Iterator[Connection]:
        with self.engine.connect() as connection, _writing(connection):
            yield connection


def _fulfil(future: Future[None], work: Callable[[], None]) -> None:
    try:
        work()
        future.set_result(None)
    except Exception as error:
        future.set_exception(error)


def transaction_setup(statement_seconds: float | None) -> str:
    """Settings for one transaction on Postgres. Behind a pooler, those of a session would be lost, or reach others."""
    limit = f"; SET LOCAL statement_timeout = {statement_seconds * 1000:.0f}" if statement_seconds else ""
    # A query would be compiled once for each partition, which takes longer than it saves.
    return f"SET LOCAL jit = off{limit}"


@contextmanager
def _writing(connection: Connection) -> Iterator[None]:
    with connection.begin():
        if connection.dialect.name == "sqlite":
            # A transaction that took the lock only at its first write could fail, rather than wait, after a read.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        yield


def _postgres(text: str) -> Engine:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
        raise BadInput("PENCHANT_DATABASE_URL must look like postgresql://user:password@host:5432/database.")
    url = url.set(drivername="postgresql+psycopg", query={**_NOTICE_DEAD_SERVERS, **url.query})
    _check_options(url)
    return create_engine(
        url,
        # A pooler such as PgBouncer may send each transaction to a server that has not seen a prepared statement.
        connect_args={"prepare_threshold": None},
        pool_pre_ping=True,
        pool_timeout=CONNECT_SECONDS,
        hide_parameters=True,
    )


def _check_options(url: URL) -> None:
    from psycopg.pq import Conninfo

    known = {option.keyword.decode() for option in Conninfo.get_defaults()}
    if unknown := sorted(url.query.keys() - known):
        raise BadInput(f"PENCHANT_DATABASE_URL has the option {unknown[0]!r}, which Postgres does not know. Remove it.")
    if not all(str(seconds).isdigit() for seconds in url.normalized_query["connect_timeout"]):
        raise BadInput("In PENCHANT_DATABASE_URL, connect_timeout must be a whole number of seconds.")


def _sqlite(settings: Settings) -> Engine:
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    engine = create_engine(
        URL.create("sqlite", database=str(settings.home / "penchant.db")),
        connect_args={"timeout": SQLITE_WAIT_SECONDS, "isolation_level": None},
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def make_durable(connection: sqlite3.Connection, _: object) -> None:
        _switch_to_wal(connection)
        connection.executescript("PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON; PRAGMA secure_delete=ON")

    return engine


def _switch_to_wal(connection: sqlite3.Connection) -> None:
    """When processes open a new file together, SQLite refuses this to some at once, where it would otherwise wait."""
    deadline = time.monotonic() + SQLITE_WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL").close()
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
        time.sleep(0.01)
