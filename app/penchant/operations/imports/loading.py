"""What every import does around its rows: it keeps erased people out, and has servers read profiles afresh."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl
from sqlalchemy import Table

from penchant.operations.installation import Installation
from penchant.storage import revisions
from penchant.storage.privacy import erasure
from penchant.storage.privacy.sqlite_wipe import wipe_deleted
from penchant.storage.pruning import delete_in_batches


def without_erased(installation: Installation, rows: pl.DataFrame, column: str, notes: list[str]) -> pl.DataFrame:
    if erased := _erased_among(installation, rows[column]):
        notes.append("Left out the rows of people who were erased.")
        return rows.remove(pl.col(column).is_in(erased))
    return rows


@contextmanager
def loading(installation: Installation, table: Table, customer_ids: pl.Series, action: str) -> Iterator[None]:
    """Surrounds the many transactions that write a row for each of `customer_ids`.

    Whoever was erased meanwhile is deleted again. If the writing is cut short, servers still use what was stored.
    """
    database = installation.database
    try:
        yield
    finally:
        erased = _erased_among(installation, customer_ids)
        if erased and delete_in_batches(database, table, table.c.customer_id.in_(erased)):
            wipe_deleted(database, erased)
        with database.write() as connection:
            revisions.bump(connection, "site")
            revisions.bump(connection, "imports")
    with database.write() as connection:
        installation.log(connection, action, f"{len(customer_ids):,}")


def _erased_among(installation: Installation, customer_ids: pl.Series) -> list[str]:
    with installation.database.read() as connection:
        ledger = erasure.ledger(connection)
    return list(ledger.erased("customer", customer_ids.drop_nulls().unique())) if ledger else []
