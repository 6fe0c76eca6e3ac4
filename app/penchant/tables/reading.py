"""The settled way to read one column, applied to each batch."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from penchant.domain.reading import DateOrder, DecimalMark
from penchant.tables.dates import DATETIME, from_adobe_codes, from_numbers, parse_dates
from penchant.tables.numbers import parse_numbers
from penchant.tables.source import Cells
from penchant.tables.spelling import (
    ROUNDED_ID,
    is_all_digits,
    is_missing_number,
    parse_digit_ids,
    parse_flags,
    parse_ids,
    parse_text,
)
from penchant_models.errors import BadInput
from penchant_models.values import MISSING_NUMBER_WORDS, fold

Kind = Literal["id", "text", "number", "whole", "flag", "date", "nested"]

_EXPECTED = {"number": "a number", "flag": "yes or no, true or false, 1 or 0", "date": "a date"}
_DTYPES: dict[Kind, pl.DataType] = {"number": pl.Float64(), "whole": pl.Int64(), "flag": pl.Boolean(), "date": DATETIME}


@dataclass(frozen=True)
class Reading:
    column: str
    kind: Kind
    missing: frozenset[str] = frozenset()
    decimal: DecimalMark = "point"
    date_order: DateOrder = "dmy"

    def convert(self, cells: Cells) -> pl.Series:
        """The column in its settled type. A value that does not fit is refused, never dropped."""
        values = cells.values
        if self.kind == "nested":
            return values
        if self.kind in ("id", "text"):
            return self._text(cells)
        if not values.count():
            return pl.repeat(None, len(values), dtype=_DTYPES[self.kind], eager=True)
        converted = self._from_typed(values)
        if converted is None:
            cells = Cells(as_text(values), cells.lines, cells.place)
            converted = self._from_text(cells.values)
        if converted.null_count() > values.null_count():
            self._check_lost(cells, converted)
        return converted.cast(_DTYPES[self.kind])

    def _text(self, cells: Cells) -> pl.Series:
        if self.kind == "text":
            return parse_text(as_text(_joined(cells.values)), self.missing)
        if cells.values.dtype == pl.List:
            raise BadInput(
                f"{self.column} holds lists where one id is needed. For a basket in each row, use --layout lines."
            )
        text = as_text(cells.values)
        if (digits := parse_digit_ids(text, self.missing)) is not None:
            return digits
        ids = parse_ids(text, self.missing)
        if (
            cells.values.dtype == pl.String
            and not is_all_digits(ids)
            and (rounded := text.str.contains(ROUNDED_ID)).any()
        ):
            raise BadInput(
                f"{self.column} holds {cells.quote(text.filter(rounded)[0])}: a spreadsheet has rounded this id, and "
                "its last digits are lost. Export the column again as text."
            )
        return ids

    def _from_typed(self, values: pl.Series) -> pl.Series | None:
        """None unless the values already have a type that converts without being read as text."""
        if self.kind == "date" and values.dtype in (pl.Date, pl.Datetime):
            return values.cast(DATETIME) if values.dtype == pl.Date else values.dt.replace_time_zone(None)
        if self.kind == "flag":
            return values if values.dtype == pl.Boolean else None
        if not (values.dtype.is_numeric() or values.dtype == pl.Boolean) or any(map(_has_digit, self.missing)):
            return None
        if self.kind == "date":
            return from_numbers(values, self.date_order)
        return values if values.dtype.is_integer() else values.cast(pl.Float64).replace([_NAN, _INF, -_INF], None)

    def _from_text(self, text: pl.Series) -> pl.Series:
        if any(map(_has_digit, self.missing)):
            text = parse_text(text, self.missing)
        if self.kind == "flag":
            return parse_flags(text)
        if self.kind == "date":
            return parse_dates(text, self.date_order, counted=True)
        numbers = text.cast(pl.Int64, strict=False) if self.kind == "whole" else parse_numbers(text, self.decimal)
        rest = text.filter(numbers.is_null()).drop_nulls().unique() if numbers.count() < text.count() else ()
        if all(fold(word) in MISSING_NUMBER_WORDS | self.missing for word in rest):
            return numbers
        return parse_numbers(text, self.decimal).fill_null(parse_flags(text).cast(pl.Float64))

    def _check_lost(self, cells: Cells, converted: pl.Series) -> None:
        lost = cells.values.filter(converted.is_null()).drop_nulls().unique(maintain_order=True)
        wrong = lost.filter(~is_missing_number(lost.cast(pl.String), self.missing))
        if len(wrong) and self.kind == "date" and from_adobe_codes(wrong.head(1)).count():
            raise BadInput(
                f"{self.column} holds {cells.quote(wrong[0])}, which is not a usual date. If it is from Adobe's Data "
                "Warehouse, where months count from zero, pass --date-order adobe.",
                "date_order",
            )
        if len(wrong):
            raise BadInput(
                f"{self.column} holds {cells.quote(wrong[0])}, which is not {_EXPECTED.get(self.kind, 'a number')}. "
                "Correct it, or pass it to --missing if it stands for a missing value."
            )


_NAN, _INF = float("nan"), float("inf")


def _has_digit(word: str) -> bool:
    """A missing word such as -999 would pass for a number, so it is taken out first."""
    return any(map(str.isdigit, word))


def _joined(values: pl.Series) -> pl.Series:
    """Lists of plain values, such as tags, as a spreadsheet's cell would hold them."""
    if isinstance(values.dtype, pl.List) and not values.dtype.inner.is_nested():
        return values.cast(pl.List(pl.String)).list.join("; ")
    return values


def as_text(values: pl.Series) -> pl.Series:
    """Values as a text file would hold them, with whole floats as integers."""
    if values.dtype.is_float():
        whole = values.cast(pl.Int64, strict=False)
        return whole.cast(pl.String).zip_with((whole == values).fill_null(False), values.cast(pl.String))
    if values.dtype.is_nested():
        wrapped = values.to_frame("v").select(
            pl.when(pl.first().is_not_null()).then(pl.struct("v").struct.json_encode())
        )
        return wrapped.to_series().str.strip_prefix('{"v":').str.strip_suffix("}").alias(values.name)
    if values.dtype == pl.Binary:
        return values.bin.encode("hex")
    if values.dtype == pl.Duration:
        return values.dt.to_string("iso")
    if values.dtype == pl.Datetime:
        return values.dt.to_string("%Y-%m-%d %H:%M:%S%.f" + ("%:z" if getattr(values.dtype, "time_zone", None) else ""))
    return values.cast(pl.String)
