"""Moves large frames in and out of tables, in transactions so short that the journal never waits long."""

from collections.abc import Iterator
from datetime import date, datetime
from typing import Any

import polars as pl
from sqlalchemy import Select, Table

from penchant.storage.database import Database

BATCH_ROWS = 20_000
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
    quote = database.engine.dialect.identifier_preparer.quote
    target = f"{quote(table.name)} ({', '.join(quote(table.c[name].name) for name in frame.columns)})"
    load = _insert_rows if database.engine.dialect.name == "sqlite" else _copy_rows
    for batch in frame.iter_slices(BATCH_ROWS):
        load(database, target, batch)


def _insert_rows(database: Database, target: str, batch: pl.DataFrame) -> None:
    # The spellings are those that SQLAlchemy reads back. Rows are made before the lock is taken, to leave it a gap.
    rows = batch.with_columns(
        pl.col(pl.Date).dt.to_string("%F"), pl.selectors.datetime().dt.to_string("%F %T%.6f")
    ).rows()
    with database.write() as connection:
        connection.exec_driver_sql(f"INSERT INTO {target} VALUES ({', '.join('?' * batch.width)})", rows)


def _copy_rows(database: Database, target: str, batch: pl.DataFrame) -> None:
    text = batch.write_csv(include_header=False, datetime_format="%F %T%.6f+00")
    with database.write() as connection:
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
