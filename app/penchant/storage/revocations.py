"""The hashes of keys and webhook secrets that were revoked or replaced, so that no restore brings one back."""

from collections.abc import Iterable

from sqlalchemy import Column, Connection, Table, Text, select

from penchant.storage.metadata import metadata, upsert

revocations = Table("revocations", metadata, Column("hash", Text, primary_key=True))


def add(connection: Connection, hashes: Iterable[str]) -> None:
    if rows := [{"hash": one} for one in hashes]:
        connection.execute(upsert(connection, revocations).on_conflict_do_nothing(), rows)


def every(connection: Connection) -> set[str]:
    return set(connection.scalars(select(revocations.c.hash)))
