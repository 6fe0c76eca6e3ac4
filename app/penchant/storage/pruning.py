"""Deletes many rows without holding up the journal."""

from typing import Any

from sqlalchemy import ColumnElement, Table, delete, literal_column, select, tuple_

from penchant.storage.database import Database
from penchant.storage.models import belongs_to_version, model_versions
from penchant.storage.schema import metadata

BATCH_ROWS = 20_000


def delete_in_batches(database: Database, table: Table, condition: ColumnElement[bool]) -> int:
    # Postgres finds a row fastest by its address. SQLite's tables may have none but their key.
    address: list[Any] = (
        list(table.primary_key) if database.engine.dialect.name == "sqlite" else [literal_column("ctid")]
    )
    batch = select(*address).select_from(table).where(condition).limit(BATCH_ROWS).correlate(None)
    total = 0
    while True:
        with database.write() as connection:
            deleted = connection.execute(delete(table).where(tuple_(*address).in_(batch))).rowcount
        total += deleted
        if deleted < BATCH_ROWS:
            return total


def delete_draft(database: Database, version_id: int) -> None:
    """The draft's own row goes last, so that a deletion that was cut short is taken up again."""
    for table in metadata.sorted_tables:
        if belongs_to_version(table):
            delete_in_batches(database, table, table.c.version_id == version_id)
    delete_in_batches(database, model_versions, model_versions.c.id == version_id)
