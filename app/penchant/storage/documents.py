"""Small, named documents, such as audiences, each kept as the JSON of its type."""

from typing import Generic, TypeVar

from pydantic import BaseModel
from sqlalchemy import Column, Connection, Table, Text, delete, select

from penchant.domain.errors import NotFound
from penchant.storage.metadata import metadata, put_row

Document = TypeVar("Document", bound=BaseModel)


class Documents(Generic[Document]):
    def __init__(self, table: str, noun: str, shape: type[Document]) -> None:
        self.noun = noun
        self.shape = shape
        self.table = Table(
            table, metadata, Column("name", Text, primary_key=True), Column("document", Text, nullable=False)
        )

    def all(self, connection: Connection) -> dict[str, Document]:
        rows = sorted(connection.execute(select(self.table)))
        return {name: self.shape.model_validate_json(document) for name, document in rows}

    def get(self, connection: Connection, name: str) -> Document:
        document = connection.scalar(select(self.table.c.document).where(self.table.c.name == name))
        if document is None:
            raise NotFound.among(self.noun, name, connection.scalars(select(self.table.c.name)))
        return self.shape.model_validate_json(document)

    def put(self, connection: Connection, name: str, document: Document) -> None:
        put_row(connection, self.table, name=name, document=document.model_dump_json(by_alias=True))

    def delete(self, connection: Connection, name: str) -> None:
        self.get(connection, name)
        self.discard(connection, name)

    def discard(self, connection: Connection, name: str) -> None:
        """Whether or not there is one."""
        connection.execute(delete(self.table).where(self.table.c.name == name))
