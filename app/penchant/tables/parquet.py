"""A Parquet file as batches, with the types it was saved with."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from penchant.tables.files import File
from penchant.tables.header import distinct_names
from penchant.tables.source import BATCH_ROWS, LINE, Batch, Notes, Source, reason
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
            for frame in numbered.collect_batches(chunk_size=BATCH_ROWS):
                yield Batch(frame, f"{self.name}, row")

    def pieces(self) -> Sequence[Source]:
        return [replace(self, rows=self.rows[at : at + PIECE_ROWS]) for at in range(0, len(self.rows), PIECE_ROWS)]


def open_parquet(file: File, notes: Notes) -> ParquetSource:
    content = file.path if file.is_plain else file.content()
    with _readable(file.name):
        schema, rows = _scan(content).collect_schema(), _scan(content).select(pl.len()).collect().item()
    return ParquetSource(content, file.name, distinct_names(schema.names(), file.name, notes), range(rows), str(schema))


def _scan(content: Path | bytes) -> pl.LazyFrame:
    return pl.scan_parquet(content, glob=False, hive_partitioning=False)


@contextmanager
def _readable(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise BadInput(f"{name} is a damaged Parquet file: {reason(error)}.") from None
