"""The log of who changed or promoted what."""

from datetime import datetime

from sqlalchemy import Column, Connection, Integer, Table, Text, insert, select

from penchant.storage.metadata import Moment, metadata
from penchant_models.config import Strict

audit_log = Table(
    "audit_log",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("at", Moment, nullable=False),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("subject", Text, nullable=False),
)


class Entry(Strict):
    id: int
    at: datetime
    actor: str
    action: str
    subject: str


def record(connection: Connection, at: datetime, actor: str, action: str, subject: str) -> None:
    connection.execute(insert(audit_log).values(at=at, actor=actor, action=action, subject=subject))


def latest(connection: Connection, limit: int, before: int | None = None, **having: str | None) -> list[Entry]:
    """`having` gives text that the `actor`, `action` or `subject` must contain."""
    wanted = (audit_log.c[column].icontains(text, autoescape=True) for column, text in having.items() if text)
    query = select(audit_log).where(*wanted).order_by(audit_log.c.id.desc()).limit(limit)
    if before is not None:
        query = query.where(audit_log.c.id < before)
    return [Entry(**row) for row in connection.execute(query).mappings()]
