"""From a path, folder, glob or archive to streams of unpacked bytes."""

import bz2
import fnmatch
import glob
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any
from urllib.parse import unquote

from zlib_ng import gzip_ng, zlib_ng

from penchant.tables.limits import FREE_EXPANSION_BYTES, MAX_EXPANSION, MIB
from penchant.tables.objects import StoredObject, find_objects, in_object_store
from penchant.tables.source import listed
from penchant_models.errors import BadInput, Option
from penchant_models.values import fold

_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {b"\x1f\x8b": gzip_ng.open, b"\xfd7zX": lzma.open}
_UNPACKERS |= {b"BZh%d" % level: bz2.open for level in range(1, 10)}
_DAMAGE: Any = (
    EOFError,
    zlib.error,
    zlib_ng.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    tarfile.TarError,
    gzip_ng.BadGzipFile,
)
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


@dataclass(frozen=True)
class File:
    """A file or a stored object, or one `member` of a zip archive. It may be compressed, whatever its name."""

    path: Path | StoredObject
    member: str | None = None

    @property
    def name(self) -> str:
        return f"{self.member} in {self.path.name}" if self.member else self.path.name

    @property
    def is_plain(self) -> bool:
        """Whether the bytes on disk are the table's own, so that a reader can seek in them."""
        with self.path.open("rb") as stream:
            return self.member is None and not stream.read(4).startswith(tuple(_UNPACKERS))

    @property
    def is_workbook(self) -> bool:
        """Other zip archives never come this far: `find_files` gives their members."""
        return self.start(4) in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with readable(self.name), ExitStack() as stack:
            stream: Any = stack.enter_context(self.path.open("rb"))
            if self.member:
                stream = stack.enter_context(stack.enter_context(zipfile.ZipFile(stream)).open(self.member))
            start = stream.peek(4)
            unpack = next((unpack for magic, unpack in _UNPACKERS.items() if start.startswith(magic)), None)
            yield stack.enter_context(unpack(stream)) if unpack else stream

    def start(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def content(self) -> bytes:
        """The whole file, for the formats that cannot be read from front to back."""
        chunks = []
        with self.open() as stream:
            while chunk := stream.read(16 * MIB):
                self.check_expansion(stream.tell())
                chunks.append(chunk)
        return b"".join(chunks)

    def check_expansion(self, unpacked_bytes: int) -> None:
        if unpacked_bytes > FREE_EXPANSION_BYTES and unpacked_bytes > MAX_EXPANSION * self.path.stat().st_size:
            raise BadInput(
                f"{self.name} unpacks to more than {MAX_EXPANSION} times its size, which is the limit. "
                "If you trust it, unpack it first."
            )


@contextmanager
def readable(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise BadInput(f"{name} is damaged or cut off: {error}.") from None
    except OSError as error:
        raise BadInput(f"{name} cannot be read: {error.strerror or error}.") from None


def find_paths(data: str) -> list[Path]:
    """The files that a path, folder or glob names, in the order of their names."""
    path = Path(data).expanduser()
    with readable(data):
        if path.is_dir():
            found = [each for each in path.rglob("*") if _is_table(each.relative_to(path).parts)]
        elif path.is_file():
            found = [path]
        elif path.exists():
            raise BadInput(f"{data} is a pipe or a device, which cannot be read twice. Save it to a file.", "data")
        else:
            matches = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207 (Path.glob takes no full path)
            found = [each for each in matches if _is_table([each.name])]
        paths = [each.absolute() for each in sorted(found) if each.is_file()]
    if not paths:
        raise BadInput(f"{data} holds no table file." if path.exists() else f"There is no file {data}.", "data")
    return paths


def find_files(data: str, member: str | None = None) -> list[File]:
    """As `find_paths`, with a zip archive standing for the table in it, or for those that `member` names."""
    paths = find_objects(data, _is_table) if in_object_store(data) else find_paths(data)
    return [file for path in paths for file in _tables_in(path, member)]


def _is_table(parts: Sequence[str]) -> bool:
    """False for what travels beside tables: READMEs, Spark's _SUCCESS, checksums, lock files and hidden files."""
    name = parts[-1].lower()
    beside = name.startswith(("readme", "license", "licence")) or name.endswith((".md", ".pdf", ".crc"))
    return not beside and not any(part.startswith((".", "_", "~$")) for part in parts)


def _tables_in(path: Path | StoredObject, wanted: str | None) -> list[File]:
    if File(path).start(4) != b"PK\x03\x04" or not File(path).is_plain:
        return [File(path)]
    with readable(path.name), path.open("rb") as stream, zipfile.ZipFile(stream) as archive:
        entries = [entry for entry in archive.infolist() if not entry.is_dir()]
    if _WORKBOOK_PARTS & {entry.filename for entry in entries}:
        return [File(path)]
    if any(entry.flag_bits & 1 or entry.compress_type == 9 for entry in entries):
        raise BadInput(f"{path.name} has a password or uses Deflate64. Unpack it first.")
    names = [entry.filename for entry in entries if _is_table(PurePosixPath(entry.filename).parts)]
    if not names:
        raise BadInput(f"{path.name} holds no table file.")
    chosen = [name for name in names if len(names) == 1 or (wanted and _is_called(name, wanted))]
    if not chosen:
        raise BadInput(
            f"{path.name} holds several tables. Choose one with {Option('sheet')}: {listed(names)}.", "sheet"
        )
    return [File(path, name) for name in sorted(chosen)]


def _is_called(member: str, wanted: str) -> bool:
    """Whether a member is the one wanted: by path, name, name without endings, or a pattern such as *.csv."""
    path = PurePosixPath(fold(member))
    names = [str(path), path.name, path.name.partition(".")[0]]
    return fold(wanted) in names or bool(fnmatch.filter(names, fold(wanted)))


def partition_values(file: File, data: str) -> dict[str, str]:
    """The columns that Spark and Hive keep in folder names, as in country=FR/part-0.parquet, below `data`."""
    fixed = (PurePosixPath(data) if in_object_store(data) else Path(data).expanduser().absolute()).parts
    folders = [name for at, name in enumerate(file.path.parts[:-1]) if fixed[at : at + 1] != (name,)]
    pairs = (name.split("=", 1) for name in folders if "=" in name[1:])
    return {unquote(key): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "") for key, value in pairs}
