"""Writes batches to CSV, Parquet, Excel or JSON Lines. The file appears whole or not at all."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

import polars as pl
from zlib_ng import gzip_ng

from penchant.tables.replacing import replacing
from penchant.tables.values.numbers import finite
from penchant.tables.values.text import as_text, matching
from penchant_models.errors import BadInput

EXCEL_ROWS = 1_048_575
"""Below the header."""
EXCEL_COLUMNS = 16_384
EXCEL_CELL_CHARACTERS = 32_767

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_HARMLESS = r"^\s*[-+]?[\p{Sc}\d.,\s]*(?:[eE][-+]?\d+|%)?$"
"""A signed number, or a lone dash, starts like a formula and is none."""

Frames = Iterator[pl.DataFrame]


def write_table(frames: Iterable[pl.DataFrame], path: Path | str) -> int:
    """Writes frames of one schema in the format that the name's ending gives, and returns the number of rows."""
    path = Path(path).expanduser()
    write = _writer_for(path)
    rows = 0

    def counted() -> Frames:
        nonlocal rows
        for frame in frames:
            rows += frame.height
            yield frame

    batches = counted()
    with replacing(path) as stream:
        write(chain([next(batches, pl.DataFrame())], batches), stream)
    return rows


def check_destination(path: Path | str) -> None:
    """Refuses a name that `write_table` would refuse, so that a command can do so before its long work."""
    _writer_for(Path(path).expanduser())


def has_types(path: Path | str) -> bool:
    """Whether the format tells a number from the text that spells it."""
    return not str(path).lower().endswith((".csv", ".csv.gz", ".tsv"))


def _writer_for(path: Path) -> Callable[[Frames, IO[bytes]], None]:
    name = path.name.lower()
    write = next((write for ending, write in _WRITERS.items() if name.endswith(ending)), None)
    if write is None:
        raise BadInput(f"Cannot tell a format from the name {path.name!r}. End it with {', '.join(_WRITERS)}.", "out")
    if path.is_dir():
        raise BadInput(f"{path} is a folder.", "out")
    return write


def _flat(column: pl.Series) -> pl.Series:
    """A column in a type that a cell can hold. A list of plain values reads 'bread, milk'."""
    dtype = column.dtype
    if isinstance(dtype, pl.List) and not dtype.inner.is_nested():
        return column.cast(pl.List(pl.String)).list.join(", ")
    return column if dtype.is_numeric() or dtype in (pl.Boolean, pl.Date) else as_text(column)


def _defused(column: pl.Series) -> pl.Series:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if column.dtype != pl.String or (risky := matching(column, _FORMULA)).is_empty():
        return column
    formulas = risky.filter(~risky.str.contains(_HARMLESS))
    return column.replace(formulas, "'" + formulas) if len(formulas) else column


def _write_csv(frames: Frames, stream: IO[bytes], separator: str = ",") -> None:
    for number, frame in enumerate(frames):
        if number == 0 and frame.width:
            names = _defused(pl.Series(frame.columns))
            pl.DataFrame([tuple(names)], orient="row").write_csv(stream, include_header=False, separator=separator)
        cells = pl.DataFrame([_defused(_flat(column)) for column in frame])
        cells.write_csv(stream, include_header=False, separator=separator)


def _write_csv_gz(frames: Frames, stream: IO[bytes]) -> None:
    packed: Any = gzip_ng.GzipNGFile("", "wb", 3, stream, mtime=0)
    with packed:
        _write_csv(frames, packed)


def _write_json_lines(frames: Frames, stream: IO[bytes]) -> None:
    for frame in frames:
        frame.with_columns(pl.col(pl.Binary).bin.encode("hex")).write_ndjson(stream)


def _write_parquet(frames: Frames, stream: IO[bytes]) -> None:
    first = next(frames)
    second = next(frames, None)
    if second is None:
        first.write_parquet(stream)
        return
    import pyarrow.parquet as pq

    with pq.ParquetWriter(stream, first.to_arrow().schema, compression="zstd") as writer:
        for frame in chain([first, second], frames):
            writer.write_table(frame.cast(first.schema).to_arrow())


def _write_excel(frames: Frames, stream: IO[bytes]) -> None:
    import xlsxwriter

    held, rows = [], 0
    for frame in frames:  # A sheet's rows are few enough to hold, and so a refusal comes before the slow part.
        rows += frame.height
        if rows > EXCEL_ROWS or frame.width > EXCEL_COLUMNS:
            raise _too_large(f"{EXCEL_ROWS:,} rows and {EXCEL_COLUMNS:,} columns")
        held.append(pl.DataFrame([_for_excel(column) for column in frame]))
    options = {"constant_memory": True, "default_date_format": "yyyy-mm-dd", "remove_timezone": True}
    with xlsxwriter.Workbook(stream, options) as workbook:
        sheet = workbook.add_worksheet()
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))  # Never a formula or a link.
        sheet.freeze_panes(1, 0)
        moment = workbook.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        sheet.add_write_handler(
            datetime, lambda sheet, row, at, value, *_: sheet.write_datetime(row, at, value, moment)
        )
        for at, name in enumerate(held[0].columns):
            sheet.set_column(at, at, max(len(name) + 2, 20 if held[0][name].dtype in (pl.String, pl.Datetime) else 12))
        sheet.write_row(0, 0, held[0].columns, workbook.add_format({"bold": True}))
        for number, row in enumerate(chain.from_iterable(frame.iter_rows() for frame in held), 1):
            sheet.write_row(number, 0, row)


def _for_excel(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return finite(column)
    if column.dtype.is_integer() and (column.cast(pl.Float64).abs() >= 1e15).any():
        return column.cast(pl.String)  # Excel keeps 15 digits of a number.
    cells = column if column.dtype == pl.Datetime else _flat(column)
    if cells.dtype == pl.String and (cells.str.len_chars() > EXCEL_CELL_CHARACTERS).any():
        raise _too_large(f"{EXCEL_CELL_CHARACTERS:,} characters in a cell, which {column.name} passes")
    return cells


def _too_large(limit: str) -> BadInput:
    return BadInput(f"An Excel sheet holds at most {limit}. Write to .csv or .parquet instead.", "out")


_WRITERS: dict[str, Callable[[Frames, IO[bytes]], None]] = {
    ".csv": _write_csv,
    ".csv.gz": _write_csv_gz,
    ".tsv": partial(_write_csv, separator="\t"),
    ".parquet": _write_parquet,
    ".xlsx": _write_excel,
    ".jsonl": _write_json_lines,
}
