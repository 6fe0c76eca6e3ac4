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
from penchant_models.values import FLAG_WORDS, fold

ColumnType: TypeAlias = Literal["id", "text", "number", "measure", "flag", "date", "auto"]
"""A measure is a number whose few stray words count as missing, as they do in an "auto" column of numbers."""

_FIRST_LOOK_ROWS = 1_000


class Survey:
    """`usual_decimal` gives the mark that the rest of the table uses, for a column that does not show its own."""

    def __init__(
        self, column: str, asked: ColumnType, options: ReadOptions, usual_decimal: Callable[[bool], DecimalMark | None]
    ) -> None:
        self.column = column
        self._asked = asked
        self._options = options
        self._usual_decimal = usual_decimal
        self._reading = Reading(column, "text", frozenset(map(fold, options.missing)))
        self._numbers = NumberEvidence(self._reading.missing, options.decimal, thorough=asked in ("auto", "measure"))
        self._dates = DateEvidence(self._reading.missing, options.date_order, counted=asked == "date")
        self._typed: set[Kind] = set()

    @property
    def is_settled(self) -> bool:
        """Whether later rows can no longer change the reading, only be refused by it."""
        if self._asked == "number":
            return self._numbers.mark is not None
        if self._asked == "date":
            return self._dates.is_settled
        if self._asked == "measure":
            return False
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
            if self._asked in ("number", "measure") or (self._asked == "auto" and not self._numbers.is_text):
                self._numbers.add(part)
            if self._asked == "date" or (self._asked == "auto" and self._dates.fits):
                self._dates.add(part)

    def apart(self) -> "Survey":
        """A blank survey of the same column, free of its table, for one piece of it."""
        return Survey(self.column, self._asked, self._options, lambda _: None)

    def absorb(self, later: "Survey") -> None:
        """As if the rows that `later` saw had been added here."""
        if not self.is_settled:
            self._typed |= later._typed
            self._numbers.absorb(later._numbers)
            self._dates.absorb(later._dates)

    def settle(self, notes: Notes) -> Reading:
        kind = self._infer(notes) if self._asked == "auto" else "number" if self._asked == "measure" else self._asked
        reading = replace(self._reading, kind=kind)
        if kind == "date":
            return replace(reading, date_order=self._dates.order(reading.column))
        if kind not in ("number", "whole"):
            return reading
        return replace(reading, decimal=self._decimal(), missing=reading.missing | self._strays(notes))

    def settle_if_lossless(self) -> Reading | None:
        """The reading of a column that was saved with a type, or holds nothing but plain numbers or ISO dates."""
        numbers = self._numbers
        kinds = set(self._typed)
        if numbers.filled and not (numbers.words or numbers.has_codes or numbers.is_spelled):
            kinds.add("whole" if numbers.is_whole["point"] else "number")
        elif numbers.filled:
            kinds.add("date" if self._dates.is_iso else "text")
        kind = _common(kinds)
        return None if kind in ("text", "nested") else Reading(self.column, kind)

    def _strays(self, notes: Notes) -> set[str]:
        numbers = self._numbers
        words = numbers.words - FLAG_WORDS.keys() if self._asked == "measure" else numbers.words
        if self._asked == "number" or not words or not numbers.words_are_strays:
            return set()
        notes.add(
            f"{self._reading.column} is read as numbers, with {listed(sorted(map(repr, words)))} as missing in "
            f"{numbers.filled - numbers.count:,} of its rows. The first is {numbers.first_word}."
        )
        return words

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
        return _common(self._typed | ({self._infer_from_text(notes)} if self._numbers.filled else set()))

    def _infer_from_text(self, notes: Notes) -> Kind:
        numbers, column = self._numbers, self._reading.column
        if not numbers.count and any(numbers.words <= pair for pair in FLAG_PAIRS):
            return "flag"
        if self._dates.fits:
            if not self._dates.is_ambiguous:
                return "date"
            notes.add(f"{column} is read as text: {self._dates.ambiguous} has two readings. --date-order settles it.")
            return "text"
        if self._dates.stray:
            notes.add(f"{column} is read as text: it holds dates, but also {self._dates.stray}.")
        if numbers.has_codes or not numbers.count:
            return "text"
        if len(numbers.proofs) > 1:
            notes.add(f"{column} is read as text: it holds both {' and '.join(numbers.proofs.values())}.")
            return "text"
        if numbers.words and not numbers.words_are_strays:
            if 2 * numbers.count > numbers.filled:
                notes.add(f"{column} is read as text: it holds numbers, but also values such as {numbers.first_word}.")
            return "text"
        return "whole" if numbers.is_whole[self._decimal()] else "number"


def _common(kinds: set[Kind]) -> Kind:
    if kinds == {"whole", "number"}:
        return "number"
    return next(iter(kinds)) if len(kinds) == 1 else "text"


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
