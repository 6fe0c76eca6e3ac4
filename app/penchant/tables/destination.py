"""Writes one table, or a folder of its parts, to a disk or to object storage."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from penchant.tables.objects import in_object_store, store_of
from penchant.tables.writer import check_destination, write_table
from penchant_models.errors import BadInput, PenchantError


def write_to(frames: Iterable[pl.DataFrame], out: str) -> int:
    """Writes a table as `write_table` does, where `out` may also name an object."""
    if not in_object_store(out):
        return write_table(frames, out)
    with TemporaryDirectory() as folder:
        draft = Path(folder, PurePosixPath(out).name)
        rows = write_table(frames, draft)
        with store_of(out) as (store, key):
            store.put_file(str(draft), key)
    return rows


@dataclass(frozen=True)
class Folder:
    """Named like a file, for the format of its parts, or else Parquet. As with Spark, _SUCCESS marks it as whole."""

    place: str

    @classmethod
    def named(cls, out: str) -> "Folder":
        folder = cls(out.rstrip("/") if in_object_store(out) else str(Path(out).expanduser().absolute()))
        check_destination(PurePosixPath(folder.part(0)).name)
        if folder._contents():
            raise BadInput(f"{out} is there already. A cluster writes a folder of parts: name a new one.", "out")
        return folder

    def part(self, number: int) -> str:
        endings = PurePosixPath(self.place).suffixes
        ending = "".join(endings[-2:] if endings[-1:] == [".gz"] else endings[-1:])
        return f"{self.place}/part-{number:05}{ending or '.parquet'}"

    @contextmanager
    def filling(self, parts: int) -> Iterator[None]:
        """Workers write the parts within. If they fail, what they wrote is removed."""
        names = {PurePosixPath(self.part(number)).name for number in range(parts)}
        try:
            yield
            if absent := names - self._contents():
                raise BadInput(
                    f"{len(absent):,} of the {parts:,} parts cannot be seen in {self.place}. "
                    "Write to a folder that this machine shares with every worker, or to object storage.",
                    "out",
                )
        except BaseException:
            with suppress(PenchantError, OSError):
                self._remove(names)
            raise
        self._remove(set())
        with self._store() as (store, key):
            store.pipe_file(f"{key}/_SUCCESS", b"")

    def _remove(self, names: set[str]) -> None:
        """Removes these parts, and the drafts that a lost worker left."""
        unwanted = [name for name in self._contents() if name in names or PurePosixPath(name).match(".*.part")]
        with self._store() as (store, key):
            for name in unwanted:
                store.rm_file(f"{key}/{name}")

    def _contents(self) -> set[str]:
        with self._store() as (store, key):
            return {name.removeprefix(f"{key}/") for name in store.find(key)}

    @contextmanager
    def _store(self) -> Iterator[tuple[Any, str]]:
        if in_object_store(self.place):
            with store_of(self.place) as found:
                yield found
        else:
            from fsspec.implementations.local import LocalFileSystem

            yield LocalFileSystem(), Path(self.place).as_posix()
