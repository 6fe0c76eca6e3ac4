"""How rows reach the journal, which is the tables of `decisions` and `events`.

A batch travels as one JSON text that the database takes apart. That is one statement, and Python does no work for
each row while it runs, so the writing thread hardly contends with requests for the interpreter.
"""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import Any

import orjson
from sqlalchemy import JSON, Column, FromClause, Index, Select, Table, Text, cast, select, text

from penchant.storage.metadata import Moment, latest_of


def index_where_known(table: str, column: str, *rest: str) -> Index:
    known = text(f"{column} IS NOT NULL")
    return Index(f"ix_{table}_{column}", column, *rest, sqlite_where=known, postgresql_where=known)


def encode(row: object) -> bytes:
    """Moments must be in UTC."""
    return orjson.dumps(row)


def json_array(rows: Sequence[bytes]) -> str:
    return (b"[%b]" % b",".join(rows)).decode()


@cache
def insert_statement(table: Table, dialect: str, **expressions: str) -> str:
    """Builds the INSERT of a `json_array`. `expressions` are SQL over the row `sent`, by the column that they fill."""
    if dialect == "sqlite":
        fields = ", ".join(f'{_from_sqlite_json(column)} AS "{column.name}"' for column in table.columns)
        source = f"(SELECT {fields} FROM json_each(?) AS element)"
        target, is_new = table.name, "true"  # without a WHERE, SQLite would read ON as the start of a join
    else:
        source = f"json_populate_recordset(NULL::{table.name}, %s)"
        same_key = " AND ".join(f'stored."{column.name}" = sent."{column.name}"' for column in table.primary_key)
        # The OFFSET keeps the search on the indexes, whatever Postgres believes of the partitions' sizes.
        unseen = f"NOT EXISTS (SELECT FROM {table.name} AS stored WHERE {same_key} OFFSET 0)"
        target, is_new = (latest_of(table), unseen) if "partitioned" in table.info else (table.name, "true")
    names = [f'"{column.name}"' for column in table.columns]
    values = [expressions.get(column.name, f'"{column.name}"') for column in table.columns]
    return (
        f"INSERT INTO {target} ({', '.join(names)}) SELECT {', '.join(values)} FROM {source} AS sent "
        f"WHERE {is_new} ON CONFLICT DO NOTHING"
    )


def _from_sqlite_json(column: Column[Any]) -> str:
    value = f"json_extract(element.value, '$.{column.name}')"
    if not isinstance(column.type, Moment):
        return value
    # ISO 8601, as SQLAlchemy writes it for SQLite: a space, always six decimals, and no zone.
    return f"substr(replace(replace({value}, 'T', ' '), '+00:00', '.000000'), 1, 26)"


def rows_since(table: FromClause, dated_by: str, since: datetime) -> Select[Any]:
    """The rows of a journal table in the order of their dates, with JSON as text, for a file."""
    moment = table.c[dated_by]
    columns = [cast(c, Text).label(c.name) if isinstance(c.type, JSON) else c for c in table.c]
    shown = (column for column in columns if column.name not in ("caller", "digest", "credit"))
    return select(*shown).where(moment >= since).order_by(moment)
