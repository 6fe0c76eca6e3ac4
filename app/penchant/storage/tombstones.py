"""Who was erased lately, by a hash of their id, so that a webhook that arrives late cannot bring them back."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from hashlib import sha256
from typing import NamedTuple

from sqlalchemy import Boolean, Column, Connection, Table, Text, select

from penchant.storage.metadata import Moment, metadata, upsert

KEPT = timedelta(days=30)

tombstones = Table(
    "tombstones",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("at", Moment, nullable=False, index=True),
    Column("finished", Boolean, nullable=False),
)


class Tombstone(NamedTuple):
    at: datetime
    """What is dated no later than this is not to be stored."""
    finished: bool
    """Whether the erasure is known to have run to its end."""


def put(connection: Connection, moments: Mapping[str, datetime], *, finished: bool) -> None:
    """`moments` is by person's id. Of two tombstones, the later stays."""
    statement = upsert(connection, tombstones)
    statement = statement.on_conflict_do_update(
        index_elements=["hash"],
        set_={"at": statement.excluded.at, "finished": statement.excluded.finished},
        where=tombstones.c.at <= statement.excluded.at,
    )
    if rows := [{"hash": _hash(person), "at": at, "finished": finished} for person, at in sorted(moments.items())]:
        connection.execute(statement, rows)


def of(connection: Connection, ids: Iterable[str]) -> dict[str, Tombstone]:
    people = {_hash(person): person for person in ids}
    rows = connection.execute(select(tombstones).where(tombstones.c.hash.in_(people)))
    return {people[digest]: Tombstone(at, finished) for digest, at, finished in rows}


def _hash(person: str) -> str:
    return sha256(person.encode()).hexdigest()
