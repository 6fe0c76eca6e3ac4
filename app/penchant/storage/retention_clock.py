"""The careful time by which things expire and hours are closed.

The database's clock can be wrong too, and on SQLite it is the server's own. So this clock remembers where it last
stood. It follows the database's through a small step, but not through a leap: from then on it moves only as far as a
running server moves it, until it has caught up or someone says that the time is right.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import Column, Connection, Integer, Table, select

from penchant.domain.settings import Settings
from penchant.storage import clock
from penchant.storage.database import Database
from penchant.storage.metadata import Moment, metadata, put_row

LEAP_SHARE = 0.05
"""A step of more than this share of `journal_days` is a leap, unless it is under `SHORTEST_LEAP`."""
SHORTEST_LEAP = timedelta(hours=1)

retention_clock = Table(
    "retention_clock",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("at", Moment, nullable=False),
    info={"transient": True},
)


class Reading(NamedTuple):
    moment: datetime
    lag: timedelta
    """How far it is behind the database's clock."""

    @property
    def warning(self) -> str | None:
        told = f"{self.moment + self.lag:%Y-%m-%d %H:%M} UTC"
        leapt = f"The database's clock has leapt to {told}, and retention is at {self.moment:%Y-%m-%d %H:%M}."
        return leapt if self.lag else None


def longest_step(settings: Settings) -> timedelta:
    return max(SHORTEST_LEAP, timedelta(settings.journal_days * LEAP_SHARE))


def read(database: Database, settings: Settings, step: timedelta = timedelta()) -> Reading:
    """After a leap, the time is `step` later than at the last reading."""
    with database.write() as connection:
        told, last = clock.now(connection), connection.scalar(select(retention_clock.c.at))
        moment = told if last is None or told - last <= longest_step(settings) else min(told, last + step)
        put_row(connection, retention_clock, id=1, at=moment)
    return Reading(moment, told - moment)


def catch_up(connection: Connection) -> None:
    put_row(connection, retention_clock, id=1, at=clock.now(connection))
