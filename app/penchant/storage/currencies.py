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
NAMED, GUESSED = 1, 2
"""The ids of its two rows. What the operator has named outranks what was guessed from the orders."""


def read(connection: Connection, first_sale: Currencies | None = None) -> Currencies:
    """If the operator has named no currency yet, that of `first_sale` becomes the installation's."""
    document = connection.scalar(select(currencies.c.document).order_by(currencies.c.id))
    if document is None and first_sale is not None:
        row = upsert(connection, currencies).values(id=GUESSED, document=first_sale.model_dump_json())
        connection.execute(row.on_conflict_do_nothing())
        return read(connection)
    return Currencies.model_validate_json(document or "{}")


def is_named(connection: Connection) -> bool:
    return connection.scalar(select(currencies.c.id).where(currencies.c.id == NAMED)) is not None


def put(connection: Connection, given: Currencies, origin: int = NAMED) -> None:
    put_row(connection, currencies, id=origin, document=given.model_dump_json())
