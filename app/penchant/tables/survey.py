"""Settles how a column is read, from evidence gathered batch by batch in bounded memory."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal, TypeAlias

import polars as pl

from penchant.domain.reading import DecimalMark, ReadOptions
from penchant.tables.evidence import DateEvidence, NumberEvidence
from penchant.tables.reading import Kind, Reading, as_text
from penchant.tables.source import Cells, Notes, listed
from penchant.tables.spelling import FLAG_PAIRS
from penchant_models.errors import BadInput
from penchant_models.values import fold

ColumnType: TypeAlias = Literal["id", "text", "number", "flag", "date", "auto"]

_FIRST_LOOK_ROWS = 1_000


class Survey:
    """`usual_decimal` gives the mark that the rest of the table uses, for a column that does not show its own."""

    def __init__(
        self, column: str, asked: ColumnType, options: ReadOptions, usual_decimal: Callable[[bool], DecimalMark | None]
    ) -> None:
        self._asked = asked
        self._options = options
        self._usual_decimal = usual_decimal
        self._reading = Reading(column, "text", frozenset(map(fold, options.missing)))
        self._numbers = NumberEvidence(self._reading.missing, options.decimal, thorough=asked == "auto")
        self._dates = DateEvidence(self._reading.missing, options.date_order, counted=asked == "date")
        self._typed: set[Kind] = set()

    @property
    def is_settled(self) -> bool:
        """Whether later rows can no longer change the reading, only be refused by it."""
        if self._asked == "number":
            return self._numbers.mark is not None
        if self._asked == "date":
            return self._dates.is_settled
        return self._asked != "auto" or (self._numbers.is_text and not self._dates.fits)

    def add(self, cells: Cells) -> None:
        if not cells.values.count():
            return
        if kind := _typed_kind(cells.values):
            self._typed.add(kind)
            return
        text = replace(cells, values=as_text(cells.values))
        # The first rows answer most questions, which spares the others the costly checks.
        for part in (text.slice(0, _FIRST_LOOK_ROWS), text.slice(_FIRST_LOOK_ROWS)):
            if self.is_settled or not part.values.count():
                continue
            if self._asked != "date" and not self._numbers.is_text:
                self._numbers.add(part)
            if self._asked == "date" or (self._asked == "auto" and self._dates.fits):
                self._dates.add(part)

    def settle(self, notes: Notes) -> Reading:
        kind = self._infer(notes) if self._asked == "auto" else self._asked
        reading = replace(self._reading, kind=kind)
        if kind == "date":
            return replace(reading, date_order=self._dates.order(reading.column))
        if kind not in ("number", "whole"):
            return reading
        strays = frozenset(self._numbers.words) if self._asked == "auto" else frozenset()
        return replace(reading, decimal=self._decimal(), missing=reading.missing | strays)

    def _decimal(self) -> DecimalMark:
        numbers, column = self._numbers, self._reading.column
        if numbers.mark or not numbers.ambiguous:
            return numbers.mark or "point"
        if mark := self._usual_decimal(numbers.ambiguous_comma):
            return mark
        raise BadInput(
            f"{column} holds {numbers.ambiguous}, where the mark may set off decimals or thousands. "
            "Name the decimal mark with --decimal point or --decimal comma.",
            "decimal",
        )

    def _infer(self, notes: Notes) -> Kind:
        kinds = self._typed | ({self._infer_from_text(notes)} if self._numbers.filled else set())
        if kinds == {"whole", "number"}:
            return "number"
        return kinds.pop() if len(kinds) == 1 else "text"

    def _infer_from_text(self, notes: Notes) -> Kind:
        numbers, column = self._numbers, self._reading.column
        if not numbers.count and any(numbers.words.keys() <= pair for pair in FLAG_PAIRS):
            return "flag"
        if self._dates.fits:
            if not self._dates.is_ambiguous:
                return "date"
            notes.add(f"{column} is read as text: {self._dates.ambiguous} has two readings. --date-order settles it.")
            return "text"
        if numbers.has_codes or not numbers.count:
            return "text"
        if len(numbers.proofs) > 1:
            notes.add(f"{column} is read as text: it holds both {' and '.join(numbers.proofs.values())}.")
            return "text"
        if numbers.words and not numbers.words_are_strays:
            if 2 * numbers.count > numbers.filled:
                notes.add(f"{column} is read as text: it holds numbers, but also values such as {numbers.first_word}.")
            return "text"
        if numbers.words:
            notes.add(
                f"{column} is read as numbers. {numbers.filled - numbers.count:,} of its values are not, and count as "
                f"missing: {listed(list(numbers.words))}. The first is {numbers.first_word}."
            )
        return "whole" if numbers.is_whole[self._decimal()] else "number"


def _typed_kind(values: pl.Series) -> Kind | None:
    """The kind of a column that was saved with a type. Text says nothing yet, since numbers are often saved as text."""
    dtype = values.dtype
    if dtype.is_integer():
        return "whole" if values.cast(pl.Int64, strict=False).count() == values.count() else "text"
    if dtype.is_numeric():
        numbers = values.cast(pl.Float64).fill_nan(None)
        return "whole" if ((numbers % 1 == 0) & (numbers.abs() < 2**53)).all() else "number"
    if dtype in (pl.Date, pl.Datetime):
        return "date"
    return "flag" if dtype == pl.Boolean else "nested" if dtype.is_nested() else None
