"""The database's time, which every server shares, and the more careful time by which anything expires.

The database's clock can be wrong too, and on SQLite it is the server's own. So the retention clock remembers where it
last stood. It follows the database's through any small step, but not through a leap: from then on it moves at the
pace of the duty that advances it, until it has caught up or someone says that the time is right.
"""

from datetime import UTC, datetime, timedelta

from sqlalchemy import Column, Connection, Integer, Table, func, select

from penchant.domain.settings import Settings
from penchant.storage.database import Database
from penchant.storage.metadata import Moment, metadata, put_row

LEAP_SHARE = 0.05
"""A step of more than this share of `journal_days` is a leap."""

retention_clock = Table(
    "retention_clock",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("at", Moment, nullable=False),
    info={"transient": True},
)


def now(connection: Connection) -> datetime:
    if connection.dialect.name == "sqlite":
        return datetime.now(UTC)
    return connection.execute(select(func.clock_timestamp(type_=Moment))).scalar_one()


def retention_time(database: Database, settings: Settings, step: timedelta = timedelta()) -> datetime:
    """The time by which things expire. After a leap, it is `step` later than at the last call."""
    with database.write() as connection:
        told, last = now(connection), connection.scalar(select(retention_clock.c.at))
        believed = last is None or told - last <= max(step, timedelta(settings.journal_days * LEAP_SHARE))
        moment: datetime = told if last is None or believed else last + step
        put_row(connection, retention_clock, id=1, at=moment)
    return moment


def accept_time(connection: Connection) -> datetime:
    """Sets the retention clock to the database's, however far ahead that is."""
    put_row(connection, retention_clock, id=1, at=(told := now(connection)))
    return told
