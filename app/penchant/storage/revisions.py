"""Counters that rise with each change, so that servers need only watch them."""

from typing import Literal

from sqlalchemy import BigInteger, Column, Connection, Table, Text, select

from penchant.storage.metadata import metadata, upsert

Subject = Literal["site", "catalogue", "stock", "imports", "results"]
"""`site` covers live versions, audiences, placements, experiments and keys. `imports` is of customers and orders."""

revisions = Table(
    "revisions", metadata, Column("subject", Text, primary_key=True), Column("revision", BigInteger, nullable=False)
)


def bump(connection: Connection, subject: Subject) -> int:
    """The next revision. The row stays locked until commit, so changes of one subject happen one at a time."""
    statement = upsert(connection, revisions).values(subject=subject, revision=1)
    statement = statement.on_conflict_do_update(index_elements=["subject"], set_={"revision": revisions.c.revision + 1})
    return int(connection.execute(statement.returning(revisions.c.revision)).scalar_one())


def current(connection: Connection) -> dict[str, int]:
    return {"site": 0, "catalogue": 0, "stock": 0} | dict(connection.execute(select(revisions)).all())
