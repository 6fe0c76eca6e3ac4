"""The connection on which the journal is written."""

from collections.abc import Sequence

from sqlalchemy import Connection
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError, TimeoutError

from penchant.domain.errors import Unavailable
from penchant.domain.experiments import Exposure
from penchant.storage import exposures
from penchant.storage.database import Database, transaction_setup
from penchant.storage.decisions import add_decisions
from penchant.storage.displays import add_displays
from penchant.storage.events import EventRow
from penchant.storage.intake import Fate, add_events
from penchant_models.errors import PenchantError

STATEMENT_SECONDS = 10
"""Every request of a worker waits for its one writer, so this is far shorter than the limit of a report."""
_PROGRAM_LIMITS = "54"


class JournalWriter:
    """Writes batches to the journal, for one thread at a time.

    It keeps a connection to itself, on which a lone statement commits by itself. So the usual batch is one round trip
    where a pooled transaction is four, and the journal never waits for a connection that a report is using.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._connection: Connection | None = None

    def write(
        self,
        decisions: Sequence[bytes],
        exposed: Sequence[Exposure],
        events: Sequence[EventRow],
        *,
        whole_displays: bool,
    ) -> list[Fate]:
        """Commits all or nothing, and says what became of each event. Any error but `Unavailable` is a row's fault.

        With `whole_displays`, every display is stored as an event.
        """
        may_be_stale = self._connection is not None
        try:
            self._connection = self._connection or self._connect()
            return _write(self._connection, decisions, exposed, events, whole_displays)
        except Exception as error:
            self.close()
            if not _is_the_databases_fault(error):
                raise
            if may_be_stale and getattr(error, "connection_invalidated", False):
                return self.write(decisions, exposed, events, whole_displays=whole_displays)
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
    connection: Connection,
    decisions: Sequence[bytes],
    exposed: Sequence[Exposure],
    events: Sequence[EventRow],
    whole_displays: bool,
) -> list[Fate]:
    several = bool(exposed or events)
    if several:
        is_sqlite = connection.dialect.name == "sqlite"
        connection.exec_driver_sql("BEGIN IMMEDIATE" if is_sqlite else f"BEGIN; {transaction_setup(STATEMENT_SECONDS)}")
    if decisions:
        add_decisions(connection, decisions)
    exposures.record(connection, exposed)
    shown = {} if whole_displays else add_displays(connection, events)
    others = [event for place, event in enumerate(events) if place not in shown]
    fates = iter(add_events(connection, others) if others else ())
    if several:
        connection.exec_driver_sql("COMMIT")
    return [shown.get(place) or next(fates) for place in range(len(events))]


def _is_the_databases_fault(error: Exception) -> bool:
    is_past_a_limit = (getattr(getattr(error, "orig", None), "sqlstate", None) or "").startswith(_PROGRAM_LIMITS)
    is_of_a_row = isinstance(error, DataError | IntegrityError) or is_past_a_limit
    return isinstance(error, DBAPIError | TimeoutError | PenchantError) and not is_of_a_row
