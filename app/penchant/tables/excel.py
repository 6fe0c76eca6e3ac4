"""One sheet of a workbook (xlsx, xlsb, xls or ods). Sheets are small enough to hold in memory."""

import io
import zipfile

import fastexcel
import polars as pl

from penchant.domain.reading import ReadOptions
from penchant.tables.files import File
from penchant.tables.header import SAMPLE_ROWS, find_header
from penchant.tables.source import LINE, FrameSource, Notes, listed, reason
from penchant.tables.tidy import Tidier
from penchant_models.errors import BadInput
from penchant_models.values import fold


def open_workbook(file: File, options: ReadOptions, notes: Notes) -> FrameSource:
    content = file.content()
    try:
        if content.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                file.check_expansion(sum(entry.file_size for entry in archive.infolist()))
        workbook = fastexcel.read_excel(content)
        sheet, top = _choose_sheet(workbook, file.name, options.sheet, notes)
        return _read_sheet(workbook, sheet, top, file.name, options, notes)
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise BadInput(f"{file.name} is a damaged or password-protected workbook: {reason(error)}.") from None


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
        raise BadInput(f"{name} holds several tables. Choose one with --sheet: {listed(tables)}.", "sheet")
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
    tidier = Tidier(header.written, f"{name}, row")
    frame = tidier.clean(pl.DataFrame(cells or dict.fromkeys(names, ())).with_row_index(LINE, header.rows + 1))
    tidier.report(notes)
    return FrameSource(frame, name)
