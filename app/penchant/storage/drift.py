"""The latest drift report of each model, as JSON."""

from sqlalchemy import Column, Connection, Table, Text, delete, select

from penchant.storage.metadata import metadata, put_row

drift_reports = Table(
    "drift_reports", metadata, Column("name", Text, primary_key=True), Column("document", Text, nullable=False)
)


def documents(connection: Connection) -> list[str]:
    return list(connection.scalars(select(drift_reports.c.document).order_by(drift_reports.c.name)))


def put(connection: Connection, model: str, document: str) -> None:
    put_row(connection, drift_reports, name=model, document=document)


def remove(connection: Connection, model: str) -> None:
    connection.execute(delete(drift_reports).filter_by(name=model))
