"""People in the Parquet parts that are kept with versions, where their ids are in `customer_id`."""

import io
from collections.abc import Callable, Collection, Iterator
from datetime import datetime, timedelta
from typing import Any, TypeAlias

import polars as pl
from sqlalchemy import Connection, Row, delete, select

from penchant.storage import models
from penchant.storage.database import Database
from penchant.storage.models import belongs_to_version, model_versions, part_bytes, version_parts
from penchant.storage.privacy.erasure import Ledger
from penchant.storage.pruning import delete_in_batches
from penchant.storage.schema import metadata

WRITING_TIME = timedelta(minutes=15)
"""Far longer than a draft takes to store. One that is older and unfinished never will be."""

Whom: TypeAlias = Callable[[pl.Series], Collection[str]]
"""Given a part's ids, says which to take."""
_IDS = pl.col("customer_id").cast(pl.String)


def as_parquet(frame: pl.DataFrame) -> bytes:
    file = io.BytesIO()
    frame.write_parquet(file, compression="zstd", compression_level=1)
    return file.getvalue()


def erased_in(ledger: Ledger) -> Whom:
    return lambda ids: ledger.erased("customer", ids.unique().to_list())


def parts(connection: Connection, version_id: int | None = None) -> list[Row[Any]]:
    """The `version_id`, `part`, `model`, `version` and `trained_at` of each, in every version and draft or in one."""
    query = select(*version_parts.c["version_id", "part"], *model_versions.c["model", "version", "trained_at"])
    query = query.join(model_versions, model_versions.c.id == version_parts.c.version_id)
    query = query.where(version_parts.c.part.startswith("rows/"), version_parts.c.piece == 0)
    return list(connection.execute(query.where(model_versions.c.id == version_id) if version_id else query))


def rows_of(connection: Connection, ids: Collection[str]) -> Iterator[dict[str, Any]]:
    for part in parts(connection):
        data = part_bytes(connection, part.version_id, part.part)
        if _is_whole(data) and _chosen(data, lambda _: ids):
            theirs = pl.scan_parquet(io.BytesIO(data)).filter(_IDS.is_in(list(ids))).collect()
            if "codes" in theirs.columns:  # a basket's items, as rows of the version's list of them
                items = pl.read_parquet(io.BytesIO(part_bytes(connection, part.version_id, "rows/items")))["item"]
                theirs = theirs.with_columns(items=pl.Series([items[codes] for codes in theirs["codes"]])).drop("codes")
            yield from ({"model": part.model, "version": part.version, **row} for row in theirs.iter_rows(named=True))


def remove(database: Database, whom: Whom, now: datetime, version_id: int | None = None) -> int:
    """Counts the rows that went. A part is rewritten without a lock, and again if someone else was quicker."""
    with database.read() as connection:
        waiting, removed = parts(connection, version_id), 0
    while waiting:
        part = waiting.pop()
        with database.read() as connection:
            old = part_bytes(connection, part.version_id, part.part)
        # A draft that is still being stored is cleaned by its own training.
        if not _is_whole(old) and now - part.trained_at < WRITING_TIME:
            continue
        new, count = _without(old, whom)
        if new is not old:
            with database.write() as connection:
                connection.execute(select(model_versions.c.id).filter_by(id=part.version_id).with_for_update())
                if part_bytes(connection, part.version_id, part.part) == old:
                    _write(connection, part, new)
                    removed += count
                else:
                    waiting.append(part)
    return removed


def remove_within(connection: Connection, whom: Whom) -> int:
    """As `remove`, in a transaction that has the database to itself."""
    removed = 0
    for part in parts(connection):
        old = part_bytes(connection, part.version_id, part.part)
        new, count = _without(old, whom)
        if new is not old:
            _write(connection, part, new)
            removed += count
    return removed


def remove_from_tables(database: Database, version_id: int, ledger: Ledger) -> set[str]:
    """The same for one version's ordinary tables. Returns the ids that were there."""
    found = set[str]()
    for table in metadata.sorted_tables:
        if belongs_to_version(table) and "customer_id" in table.c:
            own = table.c.version_id == version_id
            with database.read() as connection:
                ids = ledger.erased("customer", connection.scalars(select(table.c.customer_id).where(own)))
            delete_in_batches(database, table, own & table.c.customer_id.in_(ids))
            found.update(ids)
    return found


def _without(data: bytes, whom: Whom) -> tuple[bytes, int]:
    """The same object if nobody is to go. What was cut short cannot be searched, so all of it goes."""
    if not _is_whole(data):
        return b"", 0
    if not (chosen := _chosen(data, whom)):
        return data, 0
    frame = pl.read_parquet(io.BytesIO(data))
    kept = frame.remove(_IDS.is_in(chosen))
    return as_parquet(kept), frame.height - kept.height


def _chosen(data: bytes, whom: Whom) -> list[str]:
    part = pl.scan_parquet(io.BytesIO(data))
    if "customer_id" not in part.collect_schema():
        return []
    ids = part.select(_IDS.drop_nulls()).collect().to_series()
    return ids.filter(ids.is_in(list(whom(ids)))).unique().to_list()


def _is_whole(data: bytes) -> bool:
    return data.startswith(b"PAR1") and data.endswith(b"PAR1")


def _write(connection: Connection, part: Row[Any], data: bytes) -> None:
    connection.execute(delete(version_parts).filter_by(version_id=part.version_id, part=part.part))
    for number, piece in models.pieces(data):
        models.add_piece(connection, part.version_id, part.part, number, piece)
