"""A Parquet file as batches, with the types it was saved with."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any

import polars as pl

from penchant.tables.files import File
from penchant.tables.formats.header import distinct_names
from penchant.tables.objects import StoredObject
from penchant.tables.source import LINE, Batch, Notes, Source, batch_rows, reason
from penchant_models.errors import BadInput

PIECE_ROWS = 2_000_000


@dataclass(frozen=True)
class ParquetSource:
    content: Path | bytes
    name: str
    columns: list[str]
    rows: range
    schema: str | None = None

    def batches(self, wanted: Sequence[str], notes: Notes) -> Iterator[Batch]:
        with _readable(self.name):
            scan = _scan(self.content).slice(self.rows.start, len(self.rows))
            chosen = [pl.nth(at).alias(name) for at, name in enumerate(self.columns) if name in set(wanted)]
            numbered = scan.select(chosen or pl.first()).with_row_index(LINE, self.rows.start + 1)
            for frame in numbered.collect_batches(chunk_size=batch_rows(len(wanted))):
                yield Batch(frame, f"{self.name}, row")

    def pieces(self) -> Sequence[Source]:
        return [replace(self, rows=self.rows[at : at + PIECE_ROWS]) for at in range(0, len(self.rows), PIECE_ROWS)]


@dataclass(frozen=True)
class StoredParquetSource:
    """In object storage, from which only the wanted columns of a few row groups are fetched at a time."""

    content: StoredObject
    name: str
    columns: list[str]
    schema: str | None
    starts: list[int]
    """The first row of each row group."""
    groups: Sequence[int]

    def batches(self, wanted: Sequence[str], notes: Notes) -> Iterator[Batch]:
        with _opened(self.content) as file:
            names = dict(zip(file.schema_arrow.names, self.columns, strict=True))
            chosen = [own for own, name in names.items() if name in set(wanted)] or list(names)[:1]
            for group in self.groups:
                line = self.starts[group] + 1
                for rows in file.iter_batches(batch_rows(len(wanted)), [group], chosen):
                    frame = pl.DataFrame(rows).rename(names, strict=False)
                    yield Batch(frame.with_row_index(LINE, line), f"{self.name}, row")
                    line += len(frame)

    def pieces(self) -> Sequence[Source]:
        runs = groupby(self.groups, lambda group: self.starts[group] // PIECE_ROWS)
        return [replace(self, groups=list(groups)) for _, groups in runs]


def open_parquet(file: File, notes: Notes) -> Source:
    if isinstance(file.path, StoredObject) and file.is_plain:
        return _open_stored(file.path, notes)
    content = file.path if isinstance(file.path, Path) and file.is_plain else file.content()
    with _readable(file.name):
        schema, rows = _scan(content).collect_schema(), _scan(content).select(pl.len()).collect().item()
    return ParquetSource(content, file.name, distinct_names(schema.names(), file.name, notes), range(rows), str(schema))


def _open_stored(content: StoredObject, notes: Notes) -> StoredParquetSource:
    with _opened(content) as file:
        schema, groups = pl.DataFrame(file.schema_arrow.empty_table()).schema, range(file.num_row_groups)
        starts = list(accumulate((file.metadata.row_group(group).num_rows for group in groups), initial=0))
    columns = distinct_names(schema.names(), content.name, notes)
    return StoredParquetSource(content, content.name, columns, str(schema), starts, groups)


@contextmanager
def _opened(content: StoredObject) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with content.open("rb") as stream, _readable(content.name, pa.ArrowException):
        yield pq.ParquetFile(stream)


def _scan(content: Path | bytes) -> pl.LazyFrame:
    return pl.scan_parquet(content, glob=False, hive_partitioning=False)


@contextmanager
def _readable(name: str, *damage: type[Exception]) -> Iterator[None]:
    errors: tuple[type[BaseException], ...] = (
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        OSError,
        *damage,
    )
    try:
        yield
    except errors as error:
        raise BadInput(f"{name} is a damaged Parquet file: {reason(error)}.") from None
