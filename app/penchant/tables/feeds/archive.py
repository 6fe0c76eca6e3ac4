"""The files inside a delivered file, which may be a tar or zip archive, or a single file, compressed or not."""

import io
import re
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import IO, Literal

from penchant.tables.files import File
from penchant.tables.limits import FREE_EXPANSION_BYTES, MIB
from penchant_models.errors import BadInput

Members = Iterator[tuple[str, IO[bytes]]]

_HIT_DATA = re.compile(r"(hit_data|\d+-.+)\.tsv")
_ARCHIVE_ENDINGS = (".tar.gz", ".tgz", ".tar", ".zip")


def is_archive(name: str) -> bool:
    return name.endswith(_ARCHIVE_ENDINGS)


def is_hit_data(name: str) -> bool:
    return bool(_HIT_DATA.fullmatch(name.removesuffix(".gz")))


def members(file: File) -> Members:
    """Names without folders, each with a stream that lasts until the next is asked for. Nothing is put on disk."""
    with file.open() as stream:
        if not is_archive(file.name):
            yield file.name.removesuffix(".gz"), stream
            return
        for name, member in _unpack(file.name, stream, "r:"):
            if is_archive(name):  # The lookups may be an archive of their own.
                yield from _unpack(name, io.BytesIO(read_lookup(member, name)), "r:*")
            else:
                yield name, member
        while not file.name.endswith(".zip") and stream.read(MIB):  # Gzip checks its sum at the very end.
            file.check_expansion(stream.tell())


def read_lookup(stream: IO[bytes], name: str) -> bytes:
    content = stream.read(FREE_EXPANSION_BYTES + 1)
    if len(content) > FREE_EXPANSION_BYTES:
        raise BadInput(f"The lookup {name} is larger than {FREE_EXPANSION_BYTES // MIB} MiB, which is the limit.")
    return content


def _unpack(name: str, stream: IO[bytes], tar_mode: Literal["r:", "r:*"]) -> Members:
    if name.endswith(".zip"):
        with zipfile.ZipFile(stream) as archive:
            for entry in archive.infolist():
                with archive.open(entry) as member:
                    yield PurePosixPath(entry.filename).name, member
    else:
        with tarfile.open(fileobj=stream, mode=tar_mode) as tar:
            for info in tar:
                if info.isfile() and (content := tar.extractfile(info)):
                    yield PurePosixPath(info.name).name, content
