"""The result of a user's query. It runs once, read-only, and is kept on disk so that every pass sees the same rows."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
import sqlalchemy as sa

from penchant.tables.formats.header import distinct_names
from penchant.tables.formats.parquet import ParquetSource
from penchant.tables.source import LINE, Batch, Notes, Source, reason
from penchant_models.errors import BadInput, Option

FETCH_ROWS = 50_000
NAME = "the query's result"


@dataclass(frozen=True)
class QuerySource:
    columns: list[str]
    parts: list[tuple[Path, int]]
    """Parquet files, each with its number of rows."""
    folder: TemporaryDirectory[str]
    """Removed when this source is no longer used."""
    name: str = NAME
    schema: None = None

    def batches(self, wanted: Sequence[str], notes: Notes) -> Iterator[Batch]:
        row = 1
        for path, rows in self.parts:
            yield Batch(pl.read_parquet(path).with_row_index(LINE, row), f"{NAME}, row")
            row += rows

    def pieces(self) -> Sequence[Source]:
        """Each piece carries its compressed rows, since a worker cannot see this machine's temporary files."""
        return [ParquetSource(path.read_bytes(), NAME, self.columns, range(rows)) for path, rows in self.parts]


def run_query(data: str, query: str | None, notes: Notes) -> QuerySource:
    if not query:
        raise BadInput(f"DATA is a database URL, so say what to read with {Option('query')}.", "query")
    folder = TemporaryDirectory(prefix="penchant-")
    parts: list[tuple[Path, int]] = []
    with _read_only(data) as connection:
        result = connection.execution_options(stream_results=True, no_parameters=True).exec_driver_sql(query)
        columns = distinct_names(list(result.keys()), NAME, notes)
        for rows in result.partitions(FETCH_ROWS):
            path = Path(folder.name, f"{len(parts)}.parquet")
            pl.DataFrame(dict(zip(columns, map(_series, zip(*rows, strict=True)), strict=True))).write_parquet(path)
            parts.append((path, len(rows)))
    return QuerySource(columns, parts, folder)


@contextmanager
def _read_only(data: str) -> Iterator[sa.Connection]:
    url = _parse(data)
    try:
        with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
            if url.get_backend_name() == "sqlite":
                connection.exec_driver_sql("PRAGMA query_only = ON")
            elif url.get_backend_name() in ("mysql", "mariadb"):
                connection.exec_driver_sql("START TRANSACTION READ ONLY")
            yield connection.execution_options(postgresql_readonly=True)  # Nothing is ever committed.
    except (ImportError, sa.exc.NoSuchModuleError):
        raise BadInput(f"No SQLAlchemy driver is installed for {url.drivername}:// URLs.", "data") from None
    except sa.exc.SQLAlchemyError as error:
        cause = str(getattr(error, "orig", None) or error)
        for secret in filter(None, [url.password, *url.normalized_query.get("password", ())]):
            cause = cause.replace(secret, "***")
        raise BadInput(f"The query failed: {reason(Exception(cause))}.", "query") from None


def _parse(data: str) -> sa.URL:
    try:
        url = sa.make_url(data)
    except (sa.exc.ArgumentError, ValueError):
        raise BadInput("DATA is not a database URL such as postgresql://user:password@host/name.", "data") from None
    if "@" in f"{url.host}{url.database}" and url.password:
        raise BadInput("Write an @ in the database password as %40.", "data")
    if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file():
        raise BadInput(f"There is no SQLite file {url.database}.", "data")
    return url.set(drivername="postgresql+psycopg") if url.drivername in ("postgres", "postgresql") else url


def _series(values: Sequence[Any]) -> pl.Series:
    """A column of one plain type keeps it. Anything else becomes text, as it would be in an exported file."""
    types = set(map(type, values)) - {type(None)}
    if types == {datetime}:
        return pl.Series([value and value.replace(tzinfo=None) for value in values])
    if len(types) <= 1 and types <= {bool, int, float, str, date}:
        return pl.Series(values)
    if types <= {int, float, Decimal} and all(abs(float(value or 0)) < 2**53 for value in values):
        return pl.Series([None if value is None else float(value) for value in values], dtype=pl.Float64)
    return pl.Series([None if value is None else _text(value) for value in values], dtype=pl.String)


def _text(value: object) -> str:
    return json.dumps(value, default=str) if isinstance(value, dict | list) else str(value)
