"""The way in: DATA becomes a `Table`. A file's format is told from its content, never from its name."""

import re
from pathlib import Path

import polars as pl

from penchant.domain.reading import ReadOptions
from penchant.tables.files import File, find_files, find_paths, partition_values
from penchant.tables.formats.delimited import open_delimited, text_sample
from penchant.tables.formats.json_lines import open_json_array, open_json_lines
from penchant.tables.formats.parquet import open_parquet
from penchant.tables.objects import in_object_store
from penchant.tables.partition import Partition
from penchant.tables.source import FrameSource, Notes, Source
from penchant.tables.table import Table
from penchant_models.errors import BadInput, Option

__all__ = ["Table", "is_among", "is_parquet", "is_url", "open_file", "open_table", "table_from"]

_URL = re.compile(r"[a-z][a-z0-9+_]+://", re.IGNORECASE)
_COMMENTS = r"\s*+(?:(?:#|//|```).*\n\s*+)*+"
"""JSON has none, but a file with one is better refused as JSON than read as a table of its pieces."""
_JSON_ARRAY = re.compile(_COMMENTS + r'\[\s*\{\s*["}]')
_JSON_LINES = re.compile(_COMMENTS + r'\{\s*["}]')


def open_table(data: str, options: ReadOptions | None = None) -> Table:
    """`data` is a file, a glob, a folder of partitions, or a database URL whose `options.query` says what to read."""
    options, notes = options or ReadOptions(), Notes()
    if is_url(data) and not in_object_store(data):
        from penchant.tables.formats.database import run_query

        return Table([Partition.of(run_query(data, options.query, notes))], options, notes)
    if options.query:
        raise BadInput(f"{Option('query')} needs a database URL as DATA, such as sqlite:///shop.db.", "query")
    files = find_files(data, options.sheet)
    filled = [file for file in files if file.start(1)] or files[:1]
    if len(files) > 1:
        notes.add(f"Read {len(files):,} files as one table, from {files[0].name} to {files[-1].name}.")
    partitions = [Partition.of(open_file(file, options, notes), partition_values(file, data)) for file in filled]
    return Table(partitions, options, notes)


def table_from(frame: pl.DataFrame, options: ReadOptions | None = None, name: str = "the table") -> Table:
    """The same interface over rows that are already in memory."""
    return Table([Partition.of(FrameSource(frame, name))], options or ReadOptions(), Notes())


def is_url(data: str) -> bool:
    """A URL may hold a password, so it must never be printed or stored."""
    return bool(_URL.match(data))


def is_among(path: Path | str, data: str) -> bool:
    """Whether `path` is one of the files that `data` names."""
    if is_url(data):
        return str(path) == data
    path = Path(path).expanduser()
    return path.is_file() and any(map(path.samefile, find_paths(data)))


def is_parquet(file: File) -> bool:
    return file.start(4) == b"PAR1"


def open_file(file: File, options: ReadOptions, notes: Notes) -> Source:
    if is_parquet(file):
        return open_parquet(file, notes)
    if file.start(16) == b"SQLite format 3\0":
        raise BadInput(
            f"{file.name} is a SQLite database. Give it as sqlite:///{file.path}, with {Option('query')}.", "data"
        )
    if file.is_workbook:
        from penchant.tables.formats.excel import open_workbook

        return open_workbook(file, options, notes)
    sample = text_sample(file, options.encoding)
    if _JSON_ARRAY.match(sample):
        return open_json_array(file, options.encoding, notes)
    if _JSON_LINES.match(sample):
        return open_json_lines(file, options.encoding, notes)
    return open_delimited(file, sample, options, notes)
