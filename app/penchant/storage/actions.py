"""The changes that were asked for with an idempotency key, so that asking again does not make them twice."""

import secrets
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from hashlib import sha256

from sqlalchemy import Column, Connection, Table, Text, delete, select

from penchant.domain.errors import Conflict
from penchant.storage.metadata import Moment, metadata, upsert

KEPT = timedelta(hours=24)

actions = Table(
    "actions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("request", Text, nullable=False),
    Column("done", Text, nullable=False),
    Column("at", Moment, nullable=False, index=True),
    info={"transient": True},
)


@dataclass(frozen=True)
class Once:
    """One request's claim on an idempotency key."""

    key: str
    request: str = field(default_factory=secrets.token_hex)

    def claim(self, connection: Connection, now: datetime, actor: str, done: str) -> None:
        """Refuses the transaction if another of the actor's requests has committed a change under this key."""
        digest = sha256(f"{actor}\n{self.key}".encode()).hexdigest()
        connection.execute(delete(actions).where(actions.c.at < now - KEPT))
        row = {"digest": digest, "request": self.request, "done": done, "at": now}
        connection.execute(upsert(connection, actions).values(row).on_conflict_do_nothing())
        first = connection.execute(select(actions).where(actions.c.digest == digest)).one()
        if first.request != self.request:
            raise Conflict(f"This was done already, and was not repeated: {first.done}.")
