"""Uploaded files, in pieces, in the database: that is the one place which a worker on any host can reach."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Integer,
    LargeBinary,
    Table,
    Text,
    delete,
    insert,
    select,
    true,
    update,
)

from penchant.domain.errors import NotFound
from penchant.domain.jobs import Upload
from penchant.storage.database import Database
from penchant.storage.metadata import Moment, metadata

PIECE_BYTES = 2**20
"""Each piece is a transaction of its own, so that the journal never waits long behind an upload."""

uploads = Table(
    "uploads",
    metadata,
    Column("id", Text, primary_key=True),
    Column("filename", Text, nullable=False),
    Column("size_bytes", BigInteger, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("expires_at", Moment, nullable=False),
    Column("pieces", Integer),  # null while the file is being stored or deleted
    Column("by_admin", Boolean, nullable=False, server_default=true()),
    info={"transient": True},
)
upload_pieces = Table(
    "upload_pieces",
    metadata,
    Column("upload_id", Text, primary_key=True),
    Column("piece", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
    info={"transient": True},
)
_FIELDS = [column for column in uploads.c if column.name in Upload.model_fields]


@contextmanager
def one_of_many_writes(database: Database) -> Iterator[Connection]:
    """SQLite does not queue its writers, so without a rest after each of these the journal would miss its turn."""
    with database.write() as connection:
        began = time.monotonic()
        yield connection
    if connection.dialect.name == "sqlite":
        time.sleep(time.monotonic() - began)


def begin(connection: Connection, upload: Upload, *, by_admin: bool) -> None:
    connection.execute(insert(uploads).values(by_admin=by_admin, **upload.model_dump()))


def sent_by_admins(connection: Connection) -> set[str]:
    return set(connection.scalars(select(uploads.c.id).where(uploads.c.by_admin)))


def add_piece(connection: Connection, upload_id: str, number: int, data: bytes) -> None:
    """Holds the upload's row, so that no piece can arrive after a deletion and stay for ever."""
    if connection.scalar(select(uploads.c.id).where(uploads.c.id == upload_id).with_for_update()) is None:
        raise _gone(upload_id)
    connection.execute(insert(upload_pieces).values(upload_id=upload_id, piece=number, data=data))


def complete(connection: Connection, upload_id: str, pieces: int | None) -> None:
    connection.execute(update(uploads).where(uploads.c.id == upload_id).values(pieces=pieces))


def usable(connection: Connection, now: datetime) -> list[Upload]:
    query = select(*_FIELDS).where(uploads.c.pieces.is_not(None), uploads.c.expires_at > now)
    return [Upload(**row) for row in connection.execute(query.order_by(uploads.c.created_at.desc())).mappings()]


def get(connection: Connection, upload_id: str, now: datetime) -> Upload:
    for upload in usable(connection, now):
        if upload.id == upload_id:
            return upload
    raise _gone(upload_id)


def piece(connection: Connection, upload_id: str, number: int) -> bytes:
    query = select(upload_pieces.c.data).where(upload_pieces.c.upload_id == upload_id, upload_pieces.c.piece == number)
    if (data := connection.scalar(query)) is None:
        raise _gone(upload_id)
    return bytes(data)


def sizes(connection: Connection, expired_by: datetime | None = None) -> dict[str, int]:
    """The bytes under each id, of whole and unfinished uploads alike."""
    query = select(uploads.c.id, uploads.c.size_bytes)
    rows = connection.execute(query.where(uploads.c.expires_at <= expired_by) if expired_by else query)
    return {row.id: row.size_bytes for row in rows}


def remove(database: Database, upload_id: str) -> None:
    """The upload's own row goes with the last piece, so that a deletion that was cut short is taken up again."""
    own = upload_pieces.c.upload_id == upload_id
    some = select(upload_pieces.c.piece).where(own).limit(2).correlate(None)
    while True:
        with one_of_many_writes(database) as connection:
            complete(connection, upload_id, None)
            if not connection.execute(delete(upload_pieces).where(own, upload_pieces.c.piece.in_(some))).rowcount:
                connection.execute(delete(uploads).where(uploads.c.id == upload_id))
                return


def _gone(upload_id: str) -> NotFound:
    return NotFound(f"There is no upload {upload_id!r}. It may have expired or been deleted: upload the file again.")
