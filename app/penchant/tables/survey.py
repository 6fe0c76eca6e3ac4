"""Settles how a column is read, from evidence gathered batch by batch in bounded memory."""

from collections.abc import Callable
from typing import Literal, TypeAlias

import polars as pl

from penchant.domain.reading import DecimalMark, ReadOptions
from penchant.tables.conversion import Conversion, Kind
from penchant.tables.source import Cells, Notes, listed
from penchant.tables.values.evidence import DateEvidence, NumberEvidence
from penchant.tables.values.numbers import all_whole
from penchant.tables.values.text import FLAG_PAIRS
from penchant_models.errors import BadInput, Option
from penchant_models.values import FLAG_WORDS, fold

ColumnType: TypeAlias = Literal["id", "text", "number", "money", "measure", "flag", "date", "auto"]
"""A measure is a number whose few stray words count as missing, as they do in an "auto" column of numbers."""


class Survey:
    """`usual_decimal` gives the mark that the rest of the table uses, for a column that does not show its own."""

    def __init__(
        self, column: str, asked: ColumnType, options: ReadOptions, usual_decimal: Callable[[bool], DecimalMark | None]
    ) -> None:
        self.column = column
        self._is_money = asked == "money"
        self._asked: Literal["id", "text", "number", "measure", "flag", "date", "auto"]
        self._asked = "number" if asked == "money" else asked
        self._options = options
        self._usual_decimal = usual_decimal
        self._missing = frozenset(map(fold, options.missing))
        self._numbers = NumberEvidence(self._missing, options.decimal, thorough=asked in ("auto", "measure"))
        self._dates = DateEvidence(self._missing, options.date_order, counted=asked == "date")
        self._typed: set[Kind] = set()

    @property
    def is_settled(self) -> bool:
        """Whether later rows can no longer change the conversion, only be refused by it."""
        if self._asked == "number":
            return self._numbers.mark is not None
        if self._asked == "date":
            return self._dates.is_settled
        if self._asked == "measure":
            return False
        return self._asked != "auto" or (self._numbers.is_text and not self._dates.fits)

    @property
    def needs_later_rows(self) -> bool:
        """Whether later rows could change how the rows so far are read. Whole numbers and ISO dates need none."""
        if self.is_settled:
            return False
        if self._asked == "date":
            return self._dates.is_spelled
        numbers = self._numbers
        return self._asked == "auto" or bool((numbers.ambiguous and not numbers.mark) or self._stray_words)

    @property
    def _stray_words(self) -> set[str]:
        """The words that count as missing if they turn out to be few."""
        if self._asked == "number":
            return set()
        return self._numbers.words - FLAG_WORDS.keys() if self._asked == "measure" else self._numbers.words

    def add(self, cells: Cells) -> None:
        if self.is_settled or not cells.values.count():
            return
        if kind := _typed_kind(cells.values):
            self._typed.add(kind)
            return
        text = cells.as_text()
        if self._asked in ("number", "measure") or (self._asked == "auto" and not self._numbers.is_text):
            self._numbers.add(text)
        if self._asked == "date" or (self._asked == "auto" and self._dates.fits):
            self._dates.add(text)

    def apart(self) -> "Survey":
        """A blank survey of the same column, free of its table, for one piece of it."""
        return Survey(self.column, self._asked, self._options, lambda _: None)

    def absorb(self, later: "Survey") -> None:
        """Takes in the rows that `later` saw, as if they had been added here."""
        if not self.is_settled:
            self._typed |= later._typed
            self._numbers.absorb(later._numbers)
            self._dates.absorb(later._dates)

    def settle(self, notes: Notes) -> Conversion:
        kind = self._infer(notes) if self._asked == "auto" else "number" if self._asked == "measure" else self._asked
        if kind == "date":
            return Conversion(self.column, kind, self._missing, date_order=self._dates.order(self.column))
        if kind in ("number", "whole"):
            return Conversion(
                self.column, kind, self._missing | self._strays(notes), self._decimal(), with_currency=self._is_money
            )
        return Conversion(self.column, kind, self._missing)

    def settle_if_lossless(self) -> Conversion | None:
        """The conversion of a column that was saved with a type, or holds nothing but plain numbers or ISO dates."""
        numbers = self._numbers
        kinds = set(self._typed)
        if numbers.filled and not (numbers.words or numbers.has_codes or numbers.is_spelled):
            kinds.add("whole" if numbers.is_whole["point"] else "number")
        elif numbers.filled:
            kinds.add("date" if self._dates.is_iso else "text")
        kind = _common(kinds)
        return None if kind in ("text", "nested") else Conversion(self.column, kind)

    def _strays(self, notes: Notes) -> set[str]:
        numbers, words = self._numbers, self._stray_words
        if not words or not numbers.words_are_strays:
            return set()
        notes.add(
            f"{self.column} is read as numbers, with {listed(sorted(map(repr, words)))} as missing in "
            f"{numbers.filled - numbers.count:,} of its rows. The first is {numbers.first_word}."
        )
        return words

    def _decimal(self) -> DecimalMark:
        numbers, column = self._numbers, self.column
        if numbers.mark or not numbers.ambiguous:
            return numbers.mark or "point"
        if mark := self._usual_decimal(numbers.ambiguous_comma):
            return mark
        raise BadInput(
            f"{column} holds {numbers.ambiguous}, where the mark may set off decimals or thousands. "
            f"Name the decimal mark with {Option('decimal', 'point')} or {Option('decimal', 'comma')}.",
            "decimal",
        )

    def _infer(self, notes: Notes) -> Kind:
        return _common(self._typed | ({self._infer_from_text(notes)} if self._numbers.filled else set()))

    def _infer_from_text(self, notes: Notes) -> Kind:
        numbers, column = self._numbers, self.column
        if not numbers.count and any(numbers.words <= pair for pair in FLAG_PAIRS):
            return "flag"
        if self._dates.fits:
            if not self._dates.is_ambiguous:
                return "date"
            notes.add(
                f"{column} is read as text: {self._dates.ambiguous} has two readings. "
                f"{Option('date_order')} settles it."
            )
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
        return "whole" if all_whole(values.cast(pl.Float64).fill_nan(None)) else "number"
    if dtype in (pl.Date, pl.Datetime):
        return "date"
    return "flag" if dtype == pl.Boolean else "nested" if dtype.is_nested() else None
