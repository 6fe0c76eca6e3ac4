"""The latest drift report of each model, as JSON."""

from sqlalchemy import Column, Connection, Table, Text, delete, select

from penchant.storage.metadata import metadata, upsert

drift_reports = Table(
    "drift_reports", metadata, Column("name", Text, primary_key=True), Column("document", Text, nullable=False)
)


def documents(connection: Connection) -> list[str]:
    return list(connection.scalars(select(drift_reports.c.document).order_by(drift_reports.c.name)))


def put(connection: Connection, model: str, document: str) -> None:
    statement = upsert(connection, drift_reports).values(name=model, document=document)
    connection.execute(statement.on_conflict_do_update(index_elements=["name"], set_={"document": document}))


def remove(connection: Connection, model: str) -> None:
    connection.execute(delete(drift_reports).filter_by(name=model))
