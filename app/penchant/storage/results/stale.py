"""The past hours whose results must be added up again, because something in them came late or has changed."""

from collections.abc import Iterable
from datetime import UTC, datetime
from secrets import randbits
from typing import Literal, TypeAlias

from sqlalchemy import BigInteger, Column, Connection, Table, Text, insert

from penchant.storage.metadata import Moment, metadata

Part: TypeAlias = Literal["traffic", "sales"]
"""Decisions, sessions, displays and clicks; or conversions and revenue."""

stale_hours = Table(
    "stale_hours",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("hour", Moment, nullable=False),
    Column("part", Text, nullable=False),
)
"""Each change adds its own rows. So writers never wait for each other, and none is lost while an hour is added up."""


def start_of_hour(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(minute=0, second=0, microsecond=0)


def reopen(connection: Connection, moments: Iterable[datetime], now: datetime, part: Part) -> None:
    """The hour that is under way needs no note, since it is added up only some minutes after its end."""
    current = start_of_hour(now)
    if hours := {start_of_hour(moment) for moment in moments if moment < current}:
        connection.execute(insert(stale_hours), [{"id": randbits(63), "hour": hour, "part": part} for hour in hours])
