"""What every operation is given: the settings, the database, who is asking, and the clock."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Self

from sqlalchemy import Connection

from penchant.domain.errors import Forbidden, Stale
from penchant.domain.keys import Role
from penchant.domain.settings import Settings
from penchant.domain.stamps import NOTHING, Stamped, stamp_of
from penchant.storage import audit, revisions
from penchant.storage.actions import Once
from penchant.storage.database import Database
from penchant_models.config import Progress, silent

if TYPE_CHECKING:
    from penchant.serving.engine import Engine


def _now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class Installation:
    settings: Settings
    database: Database
    actor: str
    progress: Progress = silent
    now: Callable[[], datetime] = _now
    role: Role = "admin"
    """The role of the actor's key. Whoever runs a command holds the database, and so is an admin."""
    seen: str | None = None
    """The stamp of what the actor last saw of the thing that they are changing, if they say. `*` is any."""
    once: Once | None = None
    """The request's idempotency key, if it has one."""
    key_hash: str | None = None
    """The hash of the secret that the actor gave, if they came with one."""

    @classmethod
    def open(cls, settings: Settings, actor: str, progress: Progress = silent, *, hurried: bool = False) -> Self:
        database = Database(settings, hurried=hurried)
        return cls(settings, database, actor, progress, database.clock.now)

    @classmethod
    def of_server(cls, engine: "Engine") -> Self:
        """Opens the installation for a server's duties, on the server's own connections."""
        return cls(engine.settings, engine.database, "server", now=engine.database.clock.now)

    def acting_as(self, actor: str, role: Role | None = None, key_hash: str | None = None) -> Self:
        return replace(self, actor=actor, role=role or self.role, key_hash=key_hash)

    def asked(self, seen: str | None, idempotency_key: str | None) -> Self:
        """The installation for one request."""
        return replace(self, seen=seen, once=Once(idempotency_key) if idempotency_key else None)

    def expecting(self, subject: Stamped) -> Self:
        """The installation for a change that holds only while its subject is as given. None asks for a new one."""
        return replace(self, seen=stamp_of(subject))

    def expect(self, what: str, current: Stamped) -> None:
        """Refuses a change that was made from an old copy. Call it within the change's own transaction."""
        if self.seen is None or stamp_of(current) in self.seen or (self.seen == "*" and current is not None):
            return
        subject = what[0].upper() + what[1:]
        if self.seen == NOTHING:
            raise Stale(f"{subject} exists already. Choose another name, or edit that one.", "name")
        if current is None:
            raise Stale(f"{subject} was deleted after you opened it, so nothing was changed.")
        raise Stale(f"{subject} has changed since you opened it, so nothing was done. Reload it to see how it is now.")

    def require_admin(self) -> None:
        """Guards people's data, where only what is asked, and not its address, shows that it reaches any."""
        if self.role != "admin":
            raise Forbidden.for_role(self.role, ["admin"])

    @contextmanager
    def change(self, action: str, subject: str) -> Iterator[Connection]:
        """A transaction for something that servers must notice. It is logged, and runs alone among its like."""
        with self.database.write() as connection:
            revisions.bump(connection, "site")
            yield connection
            self.log(connection, action, subject)

    def log(self, connection: Connection, action: str, subject: str) -> None:
        if self.once:
            self.once.claim(connection, self.now(), self.actor, f"{action} {subject}")
        audit.record(connection, self.now(), self.actor, action, subject)
