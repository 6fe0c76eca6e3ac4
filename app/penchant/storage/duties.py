"""How the duties that servers share last went, so that each server can tell of one that another ran."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Column, Table, Text, select

from penchant.storage.database import Database
from penchant.storage.metadata import Moment, metadata, put_row

duties = Table(
    "duties",
    metadata,
    Column("name", Text, primary_key=True),
    Column("succeeded_at", Moment),
    Column("stuck_at", Moment),
    Column("reason", Text),
    info={"transient": True},
)


class DutyState(NamedTuple):
    succeeded_at: datetime | None = None
    stuck_at: datetime | None = None
    """From when it counts as stuck, if it goes on failing."""
    reason: str | None = None
    """Why its last run failed, if it did."""


def share(database: Database, name: str, news: DutyState | None) -> DutyState:
    """Stores the news of a run, if there is any, and returns the duty's state."""
    if news:
        known = {field: value for field, value in news._asdict().items() if value or field != "succeeded_at"}
        with database.write() as connection:
            put_row(connection, duties, name=name, **known)
    with database.read() as connection:
        row = connection.execute(select(*duties.c[DutyState._fields]).where(duties.c.name == name)).first()
    return DutyState(*row or ())
