"""How the duties that servers share last went, so that each server can tell of one that another ran."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Column, Connection, Table, Text, select

from penchant.storage.metadata import Moment, metadata, put_row

duties = Table(
    "duties",
    metadata,
    Column("name", Text, primary_key=True),
    Column("succeeded_at", Moment),
    Column("failing_since", Moment),
    Column("reason", Text),
    info={"transient": True},
)


class DutyState(NamedTuple):
    succeeded_at: datetime | None = None
    failing_since: datetime | None = None
    reason: str | None = None


def get(connection: Connection, name: str) -> DutyState:
    row = connection.execute(select(*duties.c[DutyState._fields]).where(duties.c.name == name)).first()
    return DutyState(*row or ())


def put(connection: Connection, name: str, state: DutyState) -> None:
    put_row(connection, duties, name=name, **state._asdict())
