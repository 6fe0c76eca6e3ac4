"""How one column's cells are given their type, once a survey has settled it."""

from dataclasses import dataclass, replace
from math import inf, nan
from typing import Literal

import polars as pl

from penchant.domain.reading import DateOrder, DecimalMark
from penchant.tables.source import Cells
from penchant.tables.values.dates import DATETIME, from_adobe_codes, from_numbers, iso_dates, spelled_dates
from penchant.tables.values.numbers import currency_signs, parse_numbers, plain_numbers
from penchant.tables.values.text import (
    as_text,
    by_distinct,
    completed,
    ids_and_rounded,
    not_missing,
    parse_flags,
    parse_text,
    unparsed,
)
from penchant_models.errors import BadInput, Option

Kind = Literal["id", "text", "number", "whole", "flag", "date", "nested"]

_EXPECTED = {"flag": "yes or no, true or false, 1 or 0", "date": "a date"}
_DTYPES: dict[Kind, pl.DataType] = {"number": pl.Float64(), "whole": pl.Int64(), "flag": pl.Boolean(), "date": DATETIME}


@dataclass(frozen=True)
class Conversion:
    column: str
    kind: Kind
    missing: frozenset[str] = frozenset()
    decimal: DecimalMark = "point"
    date_order: DateOrder = "dmy"
    with_currency: bool = False

    def __call__(self, cells: Cells) -> pl.Series:
        """The column in its settled type. A value that does not fit is refused, never dropped."""
        converted = self._converted(cells)
        if not self.with_currency:
            return converted
        signs = pl.Series(dtype=pl.String).clear(len(converted))
        if cells.values.dtype == pl.String and cells.once(plain_numbers).count() < converted.count():
            signs = by_distinct(cells.values, currency_signs)
        return pl.DataFrame({"value": converted, "currency": signs}).to_struct()

    def _converted(self, cells: Cells) -> pl.Series:
        values = cells.values
        if self.kind == "nested":
            return values
        if self.kind == "text":
            return parse_text(as_text(_joined(values)), self.missing)
        if self.kind == "id":
            return self._ids(cells)
        if not values.count():
            return pl.Series(dtype=_DTYPES[self.kind]).clear(len(values))
        converted = self._from_typed(values)
        if converted is None:
            cells = cells.as_text()
            converted = self._from_text(cells)
        if converted.null_count() > values.null_count():
            self._check_lost(cells, converted)
        return converted.cast(_DTYPES[self.kind])

    @property
    def _misses_a_number(self) -> bool:
        """A missing word such as -999 would pass for a number, so it is taken out first."""
        return any(map(str.isdigit, "".join(self.missing)))

    def _ids(self, cells: Cells) -> pl.Series:
        values = cells.values
        if values.dtype == pl.List:
            raise BadInput(
                f"{self.column} holds lists where one id is needed. "
                f"For a basket in each row, use {Option('layout', 'lines')}."
            )
        if values.dtype.is_integer() and not self.missing:
            return values.cast(pl.String)
        ids, rounded = ids_and_rounded(as_text(values), self.missing)
        if len(rounded) and values.dtype == pl.String:
            raise BadInput(
                f"{self.column} holds {cells.quote(rounded[0])}: a spreadsheet has rounded this id, and "
                "its last digits are lost. Export the column again as text."
            )
        return ids

    def _from_typed(self, values: pl.Series) -> pl.Series | None:
        """None unless the values already have a type that converts without being read as text."""
        if self.kind == "date" and values.dtype in (pl.Date, pl.Datetime):
            return values.cast(DATETIME) if values.dtype == pl.Date else values.dt.replace_time_zone(None)
        if self.kind == "flag":
            return values if values.dtype == pl.Boolean else None
        if not (values.dtype.is_numeric() or values.dtype == pl.Boolean) or self._misses_a_number:
            return None
        if self.kind == "date":
            return from_numbers(values, self.date_order)
        return values if values.dtype.is_integer() else values.cast(pl.Float64).replace([nan, inf, -inf], None)

    def _from_text(self, cells: Cells) -> pl.Series:
        if self._misses_a_number:
            cells = replace(cells, values=parse_text(cells.values, self.missing))
        text = cells.values
        if self.kind == "flag":
            return parse_flags(text, self.missing)
        if self.kind == "date":
            return completed(text, cells.once(iso_dates), lambda odd: spelled_dates(odd, self.date_order, counted=True))
        plain = cells.once(plain_numbers)
        if self.decimal == "comma" and plain.dtype.is_float():
            plain = plain.clear(len(plain))
        return completed(text, plain.cast(_DTYPES[self.kind]), self._numbers_or_flags)

    def _numbers_or_flags(self, text: pl.Series) -> pl.Series:
        numbers = parse_numbers(text, self.decimal)
        return completed(text, numbers, lambda words: parse_flags(words, self.missing))

    def _check_lost(self, cells: Cells, converted: pl.Series) -> None:
        lost = unparsed(cells.values, converted).unique(maintain_order=True)
        wrong = not_missing(lost, self.missing)
        if len(wrong) and self.kind == "date" and from_adobe_codes(wrong.head(1)).count():
            raise BadInput(
                f"{self.column} holds {cells.quote(wrong[0])}, which is not a usual date. If it is from Adobe's Data "
                f"Warehouse, where months count from zero, pass {Option('date_order', 'adobe')}.",
                "date_order",
            )
        if len(wrong):
            raise BadInput(
                f"{self.column} holds {cells.quote(wrong[0])}, which is not {_EXPECTED.get(self.kind, 'a number')}. "
                f"Correct it, or pass it to {Option('missing')} if it stands for a missing value."
            )


def _joined(values: pl.Series) -> pl.Series:
    """Lists of plain values, such as tags, as a spreadsheet's cell would hold them."""
    if isinstance(values.dtype, pl.List) and not values.dtype.inner.is_nested():
        return values.cast(pl.List(pl.String)).list.join("; ")
    return values
