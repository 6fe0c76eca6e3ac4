"""What many decisions have in common, which Postgres stores once a day.

Half of a decision's JSON is the same as its neighbours': the names of its features, its offers' sources, and its
versions, segments, audiences and experience. That is its shape.

A row of `decision_rows` holds the shape's key, and the values that fill its blanks. The view `decisions` puts the two
together again, and the function `add_decisions` takes them apart. Migration 0002 creates all four.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime

from sqlalchemy import BigInteger, Column, ColumnElement, Connection, Date, MetaData, Table, func, select, text

from penchant.storage.decisions import decisions

shapes = Table("decision_shapes", MetaData(), Column("key", BigInteger, primary_key=True), Column("day", Date))

_OF_DECISIONS = text("SELECT DISTINCT shape FROM decision_rows WHERE id = ANY(:ids) AND shape IS NOT NULL")
_UNUSED = """FROM decision_shapes WHERE key = ANY(:keys) AND NOT EXISTS (
    SELECT FROM decision_rows WHERE shape = key AND at >= CAST(day AS timestamp) AT TIME ZONE 'UTC'
    AND at < CAST(day + 1 AS timestamp) AT TIME ZONE 'UTC' OFFSET 0)"""


def expired(connection: Connection, cutoff: datetime) -> ColumnElement[bool]:
    """True of the shapes of days that ended before `cutoff`, in UTC, and before the oldest decision."""
    oldest = connection.scalar(select(func.min(decisions.c.at))) or cutoff
    return shapes.c.day < min(oldest, cutoff).date()


@contextmanager
def erasing(connection: Connection, decision_ids: Collection[str]) -> Iterator[None]:
    """The block deletes these decisions. The shapes that only they had go too, since a name can tell of a person."""
    is_packed = connection.dialect.name == "postgresql" and decision_ids
    keys = connection.scalars(_OF_DECISIONS, {"ids": list(decision_ids)}).all() if is_packed else ()
    yield
    if keys and (keys := connection.scalars(text(f"SELECT key {_UNUSED}"), {"keys": keys}).all()):
        # A decision that is being stored may count on one of them. The lock waits for it, and the search is repeated.
        connection.exec_driver_sql("LOCK TABLE decision_shapes IN SHARE ROW EXCLUSIVE MODE")
        connection.execute(text(f"DELETE {_UNUSED}"), {"keys": keys})
