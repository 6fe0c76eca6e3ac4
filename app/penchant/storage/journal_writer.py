"""The connection on which the journal is written."""

from collections.abc import Sequence

from sqlalchemy import Connection
from sqlalchemy.exc import DataError, DBAPIError, TimeoutError

from penchant.domain.errors import Unavailable
from penchant.domain.experiments import Exposure
from penchant.storage import exposures
from penchant.storage.database import Database
from penchant.storage.decisions import add_decisions
from penchant.storage.events import EventRow
from penchant.storage.intake import Fate, add_events


class JournalWriter:
    """For one thread at a time.

    It keeps a connection to itself, on which a lone statement commits by itself. So the usual batch is one round trip
    where a pooled transaction is four, and the journal never waits for a connection that a report is using.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._connection: Connection | None = None

    def write(self, decisions: Sequence[bytes], exposed: Sequence[Exposure], events: Sequence[EventRow]) -> list[Fate]:
        """Commits all or nothing, and says what became of each event. Raises `DataError` if a row is at fault."""
        may_be_stale = self._connection is not None
        try:
            self._connection = self._connection or self._connect()
            return _write(self._connection, decisions, exposed, events)
        except (DBAPIError, TimeoutError) as error:
            self.close()
            if isinstance(error, DataError):
                raise
            if may_be_stale and getattr(error, "connection_invalidated", False):
                return self.write(decisions, exposed, events)
            cause = type(getattr(error, "orig", error)).__name__
            raise Unavailable(f"The database cannot be written to ({cause}).") from error

    def close(self) -> None:
        """Drops the connection itself, and with it any transaction that is open."""
        if self._connection is not None:
            self._connection.invalidate()
            self._connection.close()
            self._connection = None

    def _connect(self) -> Connection:
        with self._database.read():
            pass  # the first use migrates
        connection = self._database.engine.connect()
        if connection.dialect.name == "sqlite":
            return connection  # its driver is already set never to begin a transaction unasked
        return connection.execution_options(isolation_level="AUTOCOMMIT")


def _write(
    connection: Connection, decisions: Sequence[bytes], exposed: Sequence[Exposure], events: Sequence[EventRow]
) -> list[Fate]:
    several = bool(exposed or events)
    if several:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.dialect.name == "sqlite" else "BEGIN")
    if decisions:
        add_decisions(connection, decisions)
    exposures.record(connection, exposed)
    fates = add_events(connection, events) if events else []
    if several:
        connection.exec_driver_sql("COMMIT")
    return fates
