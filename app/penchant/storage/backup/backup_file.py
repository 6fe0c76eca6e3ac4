"""A backup as a file: gzip, whose checksum covers it all, around a manifest and batches of rows in MessagePack."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, Any, TypeAlias

import msgpack
from zlib_ng import gzip_ng, zlib_ng

from penchant.domain.errors import Conflict
from penchant.storage.backup.copying import Rows
from penchant_models.config import Strict
from penchant_models.errors import BadInput

FORMAT = 1
_HEADING = b"Penchant backup, format "
_MAX_BATCH_BYTES = 2**30

Batch: TypeAlias = tuple[str, Rows]
"""A table's name, and some of its rows."""


class Manifest(Strict):
    taken_at: datetime
    revision: str
    """The migration that the database was at."""
    columns: dict[str, list[str]]
    """The names of each table's columns."""
    last_ids: dict[str, int]

    @property
    def has_journal(self) -> bool:
        return "decisions" in self.columns


def write(file: IO[bytes], manifest: Manifest, batches: Iterable[Batch]) -> None:
    with gzip_ng.GzipNGFile("", "wb", compresslevel=2, fileobj=file) as stream:
        stream.write(b"%b%d\n%b\n" % (_HEADING, FORMAT, manifest.model_dump_json().encode()))
        for batch in batches:
            stream.write(msgpack.packb(batch))
        stream.write(msgpack.packb(None))


@contextmanager
def reading(path: Path) -> Iterator[tuple[Manifest, Iterator[Batch]]]:
    """The batches end only once the checksum has been found right."""
    with path.open("rb") as file, gzip_ng.GzipNGFile(fileobj=file) as stream:
        with _refusing(f"{path} is not a Penchant backup."):
            number = int(stream.readline(100).partition(_HEADING)[2])
        if number > FORMAT:
            raise Conflict(f"{path} has format {number}, and this release reads up to {FORMAT}. Upgrade Penchant.")
        damaged = f"{path} is damaged or cut short. Nothing was changed."
        with _refusing(damaged):
            manifest = Manifest.model_validate_json(stream.readline(2**20))
        yield manifest, _batches(stream, manifest, damaged)


def _batches(stream: Any, manifest: Manifest, damaged: str) -> Iterator[Batch]:
    with _refusing(damaged):
        unpacker = msgpack.Unpacker(stream, read_size=2**20, use_list=False, max_buffer_size=_MAX_BATCH_BYTES)
        for table, rows in iter(unpacker.unpack, None):
            if set(map(len, rows)) != {len(manifest.columns[table])}:
                raise ValueError
            yield table, rows
        stream.read(1)  # the checksum is compared at the end of the file


_DAMAGE: tuple[Any, ...] = (
    gzip_ng.BadGzipFile,
    zlib_ng.error,
    EOFError,
    msgpack.UnpackException,
    ValueError,
    TypeError,
    KeyError,
)


@contextmanager
def _refusing(message: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE:
        raise BadInput(message) from None
