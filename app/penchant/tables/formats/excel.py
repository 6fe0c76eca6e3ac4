"""One sheet of a workbook (xlsx, xlsb, xls or ods). Sheets are small enough to hold in memory."""

import fnmatch
import io
import logging
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import fastexcel
import polars as pl

from penchant.domain.reading import ReadOptions
from penchant.tables.files import File
from penchant.tables.formats.clutter import Clutter
from penchant.tables.formats.header import SAMPLE_ROWS, find_header
from penchant.tables.limits import MAX_SHEET_CELLS, MIB
from penchant.tables.source import LINE, FrameSource, Notes, listed, reason
from penchant_models.errors import BadInput, Option
from penchant_models.values import fold

_CELL = re.compile(rb'c r="([A-Z]{2,3})[0-9]')
_ROW = re.compile(rb'row r="([0-9]+)"')
_BINARY_SPAN = re.compile(rb"\x94\x01\x10(.{16})", re.DOTALL)
"""The BrtWsDim record of an xlsb sheet: its first and last row, and its first and last column."""

logging.getLogger("fastexcel.types.dtype").setLevel(logging.ERROR)  # It warns of every empty column.


def open_workbook(file: File, options: ReadOptions, notes: Notes) -> FrameSource:
    with _opened(file) as workbook:
        sheet, top = _choose_sheet(workbook, file.name, options.sheet, notes)
        return _read_sheet(workbook, sheet, top, file.name, options, notes)


def sheet_rows(file: File, wanted: str | None) -> pl.Series:
    """Each row as a list of text, with no header."""
    with _opened(file) as workbook:
        sheet, _ = _choose_sheet(workbook, file.name, wanted, Notes())
        cells = workbook.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()
    return cells.select(pl.concat_list(pl.all())).to_series() if cells.width else pl.Series(dtype=pl.List(pl.String))


@contextmanager
def _opened(file: File) -> Iterator[fastexcel.ExcelReader]:
    content = file.content()
    try:
        if content.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                _check_size(archive, file)
        yield fastexcel.read_excel(content)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error) as error:
        raise BadInput(
            f"{file.name} is a workbook that is damaged, has a password or spans over {MAX_SHEET_CELLS:,} cells: "
            f"{reason(error)}."
        ) from None


def _check_size(archive: zipfile.ZipFile, file: File) -> None:
    """One stray cell in a sheet's far corner would have every cell before it allocated."""
    file.check_expansion(sum(entry.file_size for entry in archive.infolist()))
    for name in fnmatch.filter(archive.namelist(), "xl/worksheets/[!_]*"):
        with archive.open(name) as sheet:
            rows, columns = _binary_span(sheet) if name.endswith(".bin") else _xml_span(sheet)
        if rows * columns > MAX_SHEET_CELLS:
            raise BadInput(
                f"A sheet of {file.name} spans {rows:,} rows and {columns:,} columns. The limit is {MAX_SHEET_CELLS:,} "
                "cells. Delete any stray cells far from the table, or save it as CSV."
            )


def _xml_span(sheet: IO[bytes]) -> tuple[int, int]:
    rows, columns = 0, 26
    while xml := sheet.read(16 * MIB):
        last_value = xml.rfind(b"</c>")
        if last_value > 0 and (row := _ROW.match(xml, max(xml.rfind(b'row r="', 0, last_value), 0))):
            rows = int(row[1])
        columns = max([columns, *map(_column_number, set(_CELL.findall(xml)))])
    return rows, columns


def _binary_span(sheet: IO[bytes]) -> tuple[int, int]:
    record = _BINARY_SPAN.search(sheet.read(1_024))
    _, last_row, _, last_column = struct.unpack("<4I", record[1] if record else bytes(16))
    return last_row + 1, last_column + 1


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _top(workbook: fastexcel.ExcelReader, sheet: str) -> fastexcel.ExcelSheet:
    return workbook.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=SAMPLE_ROWS, dtypes="string")


def _choose_sheet(
    workbook: fastexcel.ExcelReader, name: str, wanted: str | None, notes: Notes
) -> tuple[str, pl.DataFrame]:
    """The sheet asked for, or else the only one that holds a table, with its first rows as text."""
    sheets = [sheet for sheet in workbook.sheet_names if wanted is None or fold(sheet) == fold(wanted)]
    if not sheets:
        raise BadInput(f"{name} has no sheet {wanted!r}. Its sheets are: {listed(workbook.sheet_names)}.", "sheet")
    tops = {sheet: _top(workbook, sheet) for sheet in sheets}
    shown = [sheet for sheet, top in tops.items() if top.visible == "visible" and top.height]
    tables = [sheet for sheet in shown if tops[sheet].width > 1 and tops[sheet].height > 1] or shown or sheets[:1]
    if len(tables) > 1:
        raise BadInput(f"{name} holds several tables. Choose one with {Option('sheet')}: {listed(tables)}.", "sheet")
    if len(sheets) > 1:
        notes.add(f"Read the sheet {tables[0]!r}, the only one in {name} that holds a table.")
    return tables[0], tops[tables[0]].to_polars()


def _read_sheet(
    workbook: fastexcel.ExcelReader, sheet: str, top: pl.DataFrame, name: str, options: ReadOptions, notes: Notes
) -> FrameSource:
    header = find_header(top.fill_null("").rows(), name, options, notes)
    body = workbook.load_sheet(sheet, header_row=None, skip_rows=header.rows, schema_sample_rows=None).to_polars()
    width = len(header.names)
    names = header.names + [f"column_{at + 1}" for at in range(width, body.width)]
    cells = {names[at]: column for at, column in enumerate(body) if at < width or column.count()}
    clutter = Clutter(header.written, f"{name}, row")
    rows = pl.DataFrame(cells or dict.fromkeys(names, ()))
    frame = clutter.remove(rows.with_row_index(LINE, header.rows + 1), clutter.suspects(rows.to_series()))
    clutter.report(notes)
    return FrameSource(frame, name)
