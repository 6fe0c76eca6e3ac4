"""Who is signed in to the console. As with keys, only a hash of each token is kept."""

from datetime import datetime
from typing import Literal, TypeAlias

from sqlalchemy import Column, Connection, Table, Text, delete, insert, select

from penchant.storage.metadata import Moment, metadata

Purpose: TypeAlias = Literal["cookie", "link"]

sign_ins = Table(
    "sign_ins",
    metadata,
    Column("token_hash", Text, primary_key=True),
    Column("purpose", Text, nullable=False),
    Column("key_hash", Text, nullable=False),
    Column("expires_at", Moment, nullable=False),
    info={"transient": True},  # or a restore would sign in again those who have signed out
)


def add(connection: Connection, token_hash: str, purpose: Purpose, key_hash: str, expires_at: datetime) -> None:
    row = {"token_hash": token_hash, "purpose": purpose, "key_hash": key_hash, "expires_at": expires_at}
    connection.execute(insert(sign_ins).values(row))


def key_hash_of(connection: Connection, token_hash: str, purpose: Purpose, now: datetime) -> str | None:
    row = sign_ins.c
    query = select(row.key_hash).where(row.token_hash == token_hash, row.purpose == purpose, row.expires_at > now)
    found: str | None = connection.scalar(query)
    return found


def remove(connection: Connection, token_hash: str) -> bool:
    """Whether this call was the one that removed it."""
    return connection.execute(delete(sign_ins).where(sign_ins.c.token_hash == token_hash)).rowcount == 1


def remove_expired(connection: Connection, now: datetime) -> None:
    connection.execute(delete(sign_ins).where(sign_ins.c.expires_at <= now))
