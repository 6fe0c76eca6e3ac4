"""Moves large frames in and out of tables, in transactions so short that the journal never waits long."""

from collections.abc import Callable, Iterator, Mapping
from datetime import date, datetime
from functools import partial
from typing import Any, TypeAlias

import polars as pl
from sqlalchemy import Column, ColumnCollection, Connection, MetaData, Select, Table, literal, select, true

from penchant.storage.database import Database
from penchant.storage.metadata import upsert

BATCH_ROWS = 20_000
MERGED_ROWS = 5000
_ROWS_IN_A_STATEMENT = 500
Changes: TypeAlias = Callable[[str, ColumnCollection[str, Any]], Mapping[str, object]]
"""Given the dialect's name and the columns of the new row, says what to set in the old one."""
_POLARS_TYPES: dict[type, pl.DataType] = {
    str: pl.String(),
    int: pl.Int64(),
    float: pl.Float64(),
    bool: pl.Boolean(),
    date: pl.Date(),
    datetime: pl.Datetime("us", "UTC"),
}


def insert_frame(database: Database, table: Table, frame: pl.DataFrame) -> None:
    """The frame's columns must be the table's, or some of them."""
    for batch in frame.iter_slices(BATCH_ROWS):
        load = _loader(database, table, batch)
        with database.write() as connection:
            load(connection)


def merge_frame(database: Database, table: Table, frame: pl.DataFrame, changes: Changes, **constants: object) -> None:
    """As `insert_frame`, but a row whose key is taken gets `changes`. `constants` complete the new rows."""
    columns = (Column(name, table.c[name].type) for name in frame.columns)
    incoming = Table("incoming", MetaData(), *columns, prefixes=["TEMPORARY"])
    values = (literal(value, table.c[name].type) for name, value in constants.items())
    rows = select(incoming, *values).where(true())  # without a WHERE, SQLite would read ON as the start of a join
    for batch in frame.iter_slices(MERGED_ROWS):
        load = _loader(database, incoming, batch)
        with database.write() as connection:
            incoming.create(connection)
            load(connection)
            statement = upsert(connection, table).from_select([*frame.columns, *constants], rows)
            changed = changes(connection.dialect.name, statement.excluded)
            connection.execute(statement.on_conflict_do_update(index_elements=table.primary_key, set_=changed))
            incoming.drop(connection)


def _loader(database: Database, table: Table, batch: pl.DataFrame) -> Callable[[Connection], object]:
    """The rows are made ready here, before the lock is taken, which leaves other writers a gap."""
    quote = database.engine.dialect.identifier_preparer.quote
    target = f"{quote(table.name)} ({', '.join(quote(table.c[name].name) for name in batch.columns)})"
    if database.engine.dialect.name != "sqlite":
        return partial(_copy, target, batch.write_csv(include_header=False, datetime_format="%F %T%.6f+00"))
    # The spellings are those that SQLAlchemy reads back.
    spelled = pl.col(pl.Date).dt.to_string("%F"), pl.selectors.datetime().dt.to_string("%F %T%.6f")
    cells: list[object] = [None] * (batch.height * batch.width)
    for place, column in enumerate(batch.with_columns(spelled)):
        cells[place :: batch.width] = column.to_list()
    return partial(_insert, target, batch.width, cells)


def _insert(target: str, width: int, cells: list[object], connection: Connection) -> None:
    """Inserts rows of `width` cells, many to a statement, which SQLite takes nearly twice as fast as one to each."""
    row, step = f"({', '.join('?' * width)})", _ROWS_IN_A_STATEMENT * width
    for start in range(0, len(cells), step):
        some = tuple(cells[start : start + step])
        connection.exec_driver_sql(f"INSERT INTO {target} VALUES {', '.join([row] * (len(some) // width))}", some)


def _copy(target: str, text: str, connection: Connection) -> None:
    cursor: Any = connection.connection.cursor()
    with cursor, cursor.copy(f"COPY {target} FROM STDIN (FORMAT csv)") as copy:
        copy.write(text)


def select_frames(database: Database, query: Select[*tuple[Any, ...]]) -> Iterator[pl.DataFrame]:
    """The result as frames of one schema; at least one, so that an empty result still has its columns."""
    schema = {
        name: _POLARS_TYPES[getattr(column.type, "impl", column.type).python_type]
        for name, column in query.selected_columns.items()
    }
    with database.read() as connection:
        result = connection.execution_options(yield_per=BATCH_ROWS).execute(query)
        rows = result.fetchmany(BATCH_ROWS)
        while True:
            yield pl.DataFrame([tuple(row) for row in rows], schema, orient="row")
            if not (rows := result.fetchmany(BATCH_ROWS)):
                return
