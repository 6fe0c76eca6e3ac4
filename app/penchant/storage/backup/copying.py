"""Every table's rows, out of one database and into another, of either dialect. A new table needs nothing here.

Rows travel as plain values, with times, dates and JSON as the text that SQLite holds and Postgres parses.
"""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain
from typing import Any, TypeAlias

from orjson import Fragment
from sqlalchemy import (
    JSON,
    Column,
    ColumnElement,
    Connection,
    Date,
    LargeBinary,
    Table,
    Text,
    cast,
    delete,
    func,
    literal,
    select,
    text,
    type_coerce,
)
from sqlalchemy.dialects.postgresql import REGCLASS
from sqlalchemy.exc import OperationalError

from penchant.domain.errors import Unavailable
from penchant.storage import audit, revisions, revocations
from penchant.storage.decision_shapes import shapes
from penchant.storage.decisions import add_decisions, decisions
from penchant.storage.journal import encode
from penchant.storage.metadata import Moment, latest_of, put_row
from penchant.storage.privacy import erasure
from penchant.storage.schema import metadata
from penchant.storage.webhooks import registry

Rows: TypeAlias = Sequence[Sequence[Any]]

BATCH_ROWS = 2000
LOCK_WAIT_MS, LOCK_TRIES = 100, 300
"""A wait is far shorter than the second after which Postgres looks for a deadlock, and ends a transaction in it."""
_LOCK_NOT_AVAILABLE = "55P03"
LEDGER = erasure.erasure_keys, erasure.erasures, revocations.revocations
"""What no restore undoes."""
JOURNAL = frozenset({"decisions", "displays", "events", "orders", "exposures", "hourly_results", "stale_hours"})
"""The journal and what is worked out from it, which a backup holds all of or none of."""


def tables(*, journal: bool = True) -> list[Table]:
    """The tables that a backup holds."""
    return [*LEDGER, *(one for one in _every(journal) if one not in LEDGER and not one.info.get("transient"))]


def _every(journal: bool) -> list[Table]:
    return [table for table in metadata.sorted_tables if journal or table.name not in JOURNAL]


def batches(connection: Connection, table: Table) -> Iterator[Rows]:
    """Straight from the driver, whose tuples need no converting. In Postgres, only a named cursor streams."""
    size = 1 if any(isinstance(column.type, LargeBinary) for column in table.c) else BATCH_ROWS
    query = select(*(_portable(column, connection.dialect.name) for column in table.c))
    sql = str(query.compile(connection, compile_kwargs={"literal_binds": True}))
    driver: Any = connection.dialect.loaded_dbapi
    try:
        with closing(
            connection.connection.cursor(*([] if connection.dialect.name == "sqlite" else ["rows"]))
        ) as cursor:
            cursor.execute(sql)
            yield from iter(partial(cursor.fetchmany, size), [])
    except driver.OperationalError as error:
        raise Unavailable(f"The database failed while {table.name} was read: {error}") from error


def load(connection: Connection, table: Table, batches: Iterable[Rows]) -> None:
    """In one COPY, so that Postgres stores a batch while the next is being read."""
    quote = connection.dialect.identifier_preparer.quote
    target = f"{quote(table.name)} ({', '.join(quote(column.name) for column in table.c)})"
    if connection.dialect.name == "sqlite":
        for rows in batches:
            connection.exec_driver_sql(f"INSERT INTO {target} VALUES ({', '.join('?' * len(table.c))})", list(rows))
        return
    if _is_view(connection, table):
        for rows in batches:
            add_decisions(connection, [_encoded(table, row) for row in rows])
        return
    cursor: Any = connection.connection.cursor()
    with cursor, cursor.copy(f"COPY {target} FROM STDIN") as copy:
        for row in chain.from_iterable(batches):
            copy.write_row(row)


def filled(connection: Connection) -> list[str]:
    """The tables that have rows worth keeping. A restore keeps the ledger, and the others fill up unasked."""
    unasked = *LEDGER, audit.audit_log, revisions.revisions, registry.webhook_marks
    kept = (table for table in tables() if table not in unasked)
    return [table.name for table in kept if connection.scalar(select(literal(1)).select_from(table).limit(1))]


def take_over(connection: Connection, *, from_readers: bool = False) -> None:
    """Until the transaction ends, others cannot write, and perhaps not read. In SQLite only the first holds.

    The tables are taken all or none. To wait for one while holding another could deadlock with a running server.
    """
    if connection.dialect.name == "sqlite":
        return
    names = ", ".join(map(connection.dialect.identifier_preparer.format_table, metadata.sorted_tables))
    lock = f"LOCK TABLE {names} IN {'ACCESS ' if from_readers else ''}EXCLUSIVE MODE"
    connection.exec_driver_sql(f"SET LOCAL TIME ZONE 'UTC'; SET LOCAL lock_timeout = {LOCK_WAIT_MS}")
    for _ in range(LOCK_TRIES):
        try:
            with connection.begin_nested():
                connection.exec_driver_sql(lock)
            return
        except OperationalError as error:
            if getattr(error.orig, "sqlstate", None) != _LOCK_NOT_AVAILABLE:
                raise
        time.sleep(LOCK_WAIT_MS / 1000)
    raise Unavailable("Another program keeps the tables busy, and nothing was changed. Try again.")


def empty(connection: Connection, *, journal: bool = True) -> None:
    """Not by TRUNCATE, after which a server that was in the middle of a read would see no keys at all."""
    for table in reversed(_every(journal)):
        connection.execute(delete(table))
    if journal and connection.dialect.name != "sqlite":
        connection.execute(delete(shapes))


@contextmanager
def without_indexes(connection: Connection) -> Iterator[None]:
    """An index is built far quicker than it is kept up. In Postgres, the tables must have been taken from readers."""
    indexes = [index for table in tables() if not _is_view(connection, table) for index in table.indexes]
    for index in indexes:
        index.drop(connection)
    yield
    for index in indexes:
        index.create(connection)


def last_ids(connection: Connection) -> dict[str, int]:
    """For each table, the highest id that was ever given out, though its row may be gone."""
    numbered = {
        name: column for name, table in metadata.tables.items() if (column := table.autoincrement_column) is not None
    }
    if connection.dialect.name == "sqlite":
        counters = dict(connection.execute(text("SELECT name, seq FROM sqlite_sequence")).all())
    else:
        last = (func.pg_sequence_last_value(_sequence(column)) for column in numbered.values())
        counters = dict(zip(numbered, connection.execute(select(*last)).one(), strict=True))
    return {
        name: max(counters.get(name) or 0, connection.scalar(select(func.max(column))) or 0)
        for name, column in numbered.items()
    }


def skip_ids(connection: Connection, used: Mapping[str, int]) -> None:
    """Makes new ids come after these, and after all that this database has given out."""
    for name, own in last_ids(connection).items():
        last, column = max(own, used.get(name, 0)), metadata.tables[name].autoincrement_column
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("DELETE FROM sqlite_sequence WHERE name = ?", (name,))
            connection.exec_driver_sql("INSERT INTO sqlite_sequence VALUES (?, ?)", (name, last))
        elif last and column is not None:
            connection.execute(select(func.setval(_sequence(column), last)))


def outrun(connection: Connection, seen: Mapping[str, int]) -> None:
    """Raises each revision past any that a server has seen, so that it loads everything afresh."""
    for subject, restored in revisions.current(connection).items():
        put_row(connection, revisions.revisions, subject=subject, revision=max(restored, seen.get(subject, 0)) + 1)


def analyse(connection: Connection) -> None:
    """Postgres would otherwise plan for the tables as they were."""
    if connection.dialect.name != "sqlite":
        names = (table.info.get("partitioned", f'"{table.name}"') for table in (*metadata.sorted_tables, shapes))
        connection.exec_driver_sql(f"ANALYZE {', '.join(names)}, {latest_of(decisions)}")


def _is_view(connection: Connection, table: Table) -> bool:
    return table is decisions and connection.dialect.name != "sqlite"


def _encoded(table: Table, row: Sequence[Any]) -> bytes:
    cells = zip(table.c, row, strict=True)
    return encode({str(one.name): Fragment(cell) if isinstance(one.type, JSON) else cell for one, cell in cells})


def _sequence(column: Column[int]) -> ColumnElement[Any]:
    return cast(func.pg_get_serial_sequence(column.table.name, column.name), REGCLASS)


def _portable(column: Column[Any], dialect: str) -> ColumnElement[Any]:
    if isinstance(column.type, JSON):
        return cast(column, Text)
    if not isinstance(column.type, Moment | Date):
        return column
    if dialect == "sqlite":
        return type_coerce(column, Text)
    if isinstance(column.type, Date):
        return func.to_char(column, "YYYY-MM-DD")
    return func.to_char(func.timezone("UTC", column), "YYYY-MM-DD HH24:MI:SS.US")
