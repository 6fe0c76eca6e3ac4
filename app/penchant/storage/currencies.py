"""The installation's currency, and the rates by which it converts others."""

from sqlalchemy import Column, Connection, Integer, Table, Text, select

from penchant.domain.money import Currencies
from penchant.storage.metadata import metadata, put_row, upsert

currencies = Table(
    "currencies",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("document", Text, nullable=False),
)
"""It has one row at most."""


def read(connection: Connection, first_sale: Currencies | None = None) -> Currencies:
    """If the operator has named no currency yet, that of `first_sale` becomes the installation's."""
    document = connection.scalar(select(currencies.c.document))
    if document is None and first_sale is not None:
        row = upsert(connection, currencies).values(id=1, document=first_sale.model_dump_json())
        connection.execute(row.on_conflict_do_nothing())
        return read(connection)
    return Currencies.model_validate_json(document or "{}")


def put(connection: Connection, given: Currencies) -> None:
    put_row(connection, currencies, id=1, document=given.model_dump_json())
