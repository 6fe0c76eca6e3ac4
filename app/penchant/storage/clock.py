"""The database's time, which all who share the database go by, whatever their own clocks say."""

import time
from datetime import UTC, datetime

from sqlalchemy import Connection, func, select

from penchant.storage.metadata import Moment

TOLERANCE_SECONDS = 1
"""A host's clock that is this near the database's is left alone, since it is likely truer than a reading from afar."""


def now(connection: Connection) -> datetime:
    if connection.dialect.name == "sqlite":
        return datetime.now(UTC)
    return connection.execute(select(func.clock_timestamp(type_=Moment))).scalar_one()


class Clock:
    """Tells the database's time without asking it. Until it is first set, and on SQLite, it tells the host's."""

    def __init__(self) -> None:
        self._origin: float | None = None
        """The time at which `time.monotonic` was 0. Counting from there, a step of the host's clock changes nothing."""

    def now(self) -> datetime:
        return datetime.fromtimestamp(time.time() if self._origin is None else self._origin + time.monotonic(), UTC)

    def set(self, connection: Connection) -> float:
        """Returns the seconds by which the host's clock is ahead."""
        if connection.dialect.name == "sqlite":
            return 0
        asked = time.monotonic()
        told = now(connection).timestamp()
        answered, own = time.monotonic(), time.time()
        doubt = (answered - asked) / 2
        ahead = own - (told + doubt)
        ahead = ahead if abs(ahead) > TOLERANCE_SECONDS + doubt else 0
        self._origin = own - ahead - answered
        return ahead
