"""The journal's partitions on Postgres, which let retention drop a table where it would delete millions of rows.

A partition inherits from its table, so a query, UPDATE or DELETE on the table reaches it. New rows go to the one named
`TABLE_latest`. When that is full it is renamed, and an empty one takes its place. No partition has bounds, so no
clock, however wrong, leaves a row without a home. A key stays unique across them because only the latest takes new
keys: its own index settles a race, and the insertion looks in the others first.

The table itself holds the rows from before it had partitions, and those that outlived theirs.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Column, Connection, MetaData, Table, text

from penchant.storage import clock
from penchant.storage.database import Database
from penchant.storage.metadata import latest_of, parent_of

LOCK_WAIT_MS = 100
"""The journal's writers queue behind a change that waits for a long reader, so the change soon gives up."""

_CHILDREN = """SELECT relname FROM pg_inherits JOIN pg_class ON pg_class.oid = inhrelid
WHERE inhparent = CAST(:parent AS regclass) ORDER BY relname"""
_STALE = """SELECT max(greatest(child.last_analyze, child.last_autoanalyze)) > coalesce(max(own.last_analyze), 'epoch')
FROM pg_inherits JOIN pg_stat_user_tables child ON child.relid = inhrelid
JOIN pg_stat_user_tables own ON own.relid = inhparent WHERE inhparent = CAST(:parent AS regclass)"""


def named(table: Table, name: str) -> Table:
    """One partition, or the parent, as a table of its own."""
    return Table(name, MetaData(), *(Column(one.name, one.type, primary_key=one.primary_key) for one in table.c))


def every(connection: Connection, table: Table) -> list[str]:
    """The partitions' names, oldest first. The last is the latest."""
    return list(connection.scalars(text(_CHILDREN), {"parent": parent_of(table)}))


@contextmanager
def changing(database: Database) -> Iterator[Connection]:
    with database.write() as connection:
        connection.exec_driver_sql(f"SET LOCAL lock_timeout = {LOCK_WAIT_MS}")
        yield connection


def close_latest(connection: Connection, table: Table) -> None:
    parent, latest = parent_of(table), latest_of(table)
    connection.exec_driver_sql(
        f"ALTER TABLE {latest} RENAME TO {parent}_{clock.now(connection):%Y%m%d_%H%M%S_%f}; "
        f"CREATE TABLE {latest} (LIKE {parent} INCLUDING ALL); ALTER TABLE {latest} INHERIT {parent}"
    )


def shrink_if_empty(database: Database, parent: Table) -> None:
    """Gives back the room of a parent's indexes once its own rows have expired, which a vacuum would not."""
    is_hollow = text(f"SELECT pg_indexes_size('{parent.name}') > 2e6 AND NOT EXISTS (SELECT FROM ONLY {parent.name})")
    with changing(database) as connection:
        if connection.scalar(is_hollow):
            connection.exec_driver_sql(f"LOCK TABLE ONLY {parent.name}")
            if connection.scalar(is_hollow):
                connection.exec_driver_sql(f"TRUNCATE ONLY {parent.name}")


def analyse(connection: Connection, table: Table) -> None:
    """Joins are planned from the statistics of the whole, which Postgres by itself gathers only for each part."""
    if connection.scalar(text(_STALE), {"parent": parent_of(table)}):
        connection.exec_driver_sql(f"ANALYZE (SKIP_LOCKED) {parent_of(table)}")
