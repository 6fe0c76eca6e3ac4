"""What the text of a column shows about its numbers and its dates."""

from typing import Self, get_args

import polars as pl

from penchant.domain.reading import DateOrder, DecimalMark
from penchant.tables.source import Cells
from penchant.tables.values.dates import iso_dates, parse_dates
from penchant.tables.values.numbers import all_whole, has_digits, parse_numbers, plain_numbers
from penchant.tables.values.text import not_missing, unparsed
from penchant_models.errors import BadInput, Option
from penchant_models.strays import CODE, FEW_LEVELS, MAX_STRAY_WORDS, are_strays
from penchant_models.values import fold

_FIRST_LOOK_ROWS = 1_000
"""The first rows show most columns to be text, which spares the others the costly checks."""
_ONLY_WITH_POINT = r"^-?(?:0\.[0-9]+|[0-9]+\.(?:[0-9]{1,2}|[0-9]{4,}))$"


class NumberEvidence:
    """Unless `thorough`, only the decimal mark is looked for."""

    def __init__(self, missing: frozenset[str], given: DecimalMark | None, *, thorough: bool) -> None:
        self._missing, self._given, self._thorough = missing, given, thorough
        self._levels: set[float] = set()
        self.count = 0
        self.filled = 0
        self.words: set[str] = set()
        self.first_word = ""
        self.has_codes = False
        self.is_spelled = False
        """Whether some number has more to it than digits, a sign and a decimal point."""
        self.is_whole: dict[DecimalMark, bool] = {"point": True, "comma": True}
        self.proofs: dict[DecimalMark, str] = {}
        """For each mark, a value that is a number only under that mark."""
        self.ambiguous = ""
        self.ambiguous_comma = False

    @property
    def mark(self) -> DecimalMark | None:
        return self._given or next(iter(self.proofs), None)

    @property
    def is_text(self) -> bool:
        return self._thorough and (self.has_codes or len(self.words) > MAX_STRAY_WORDS)

    @property
    def words_are_strays(self) -> bool:
        few_levels = len(self._levels) <= FEW_LEVELS
        return are_strays(self.words, self.filled - self.count, self.count, few_levels=few_levels)

    def add(self, cells: Cells) -> None:
        text, plain = cells.values, cells.once(plain_numbers)
        if plain.dtype.is_float() and not self._has_point(cells):
            plain = plain.clear(len(plain))
        if self._thorough and plain.count():
            self.has_codes = self.has_codes or _has_codes(text, plain)
            self._count(plain.count(), 0)
            self._tally(plain, "point", "comma")
        rest = unparsed(text, plain)
        for part in (rest,) if self.words else (rest.head(_FIRST_LOOK_ROWS), rest.slice(_FIRST_LOOK_ROWS)):
            if self._thorough and len(self.words) > MAX_STRAY_WORDS:
                self._count(0, len(part))
            elif len(part):
                self._add_spelled(part, cells)

    def absorb(self, later: Self) -> None:
        """Takes in what later rows showed."""
        self._levels |= later._levels if len(self._levels) <= FEW_LEVELS else set()
        self.words |= later.words if len(self.words) <= MAX_STRAY_WORDS else set()
        self.count += later.count
        self.filled += later.filled
        self.first_word = self.first_word or later.first_word
        self.has_codes |= later.has_codes
        self.is_spelled |= later.is_spelled
        self.is_whole = {mark: whole and later.is_whole[mark] for mark, whole in self.is_whole.items()}
        self.proofs |= {mark: proof for mark, proof in later.proofs.items() if mark not in self.proofs}
        self.ambiguous = self.ambiguous or later.ambiguous
        self.ambiguous_comma |= later.ambiguous_comma

    def _has_point(self, cells: Cells) -> bool:
        """Whether the mark is a point, as one value such as 0.5 shows."""
        for text in (cells.values.head(100), cells.values):
            if self.mark is None and len(proofs := text.filter(text.str.contains(_ONLY_WITH_POINT))):
                self.proofs["point"] = cells.quote(proofs[0])
        return self.mark == "point"

    def _add_spelled(self, text: pl.Series, cells: Cells) -> None:
        distinct = text.unique(maintain_order=True)
        filled = words = not_missing(distinct, self._missing)
        if len(filled) and has_digits(filled):
            words = self._add_numbers(filled, cells)
        filled_rows, word_rows = (
            len(text) if len(some) == len(distinct) else int(text.is_in(some.implode()).sum()) if len(some) else 0
            for some in (filled, words)
        )
        self._count(filled_rows - word_rows, word_rows)
        if len(words):
            self.first_word = self.first_word or cells.quote(words[0])
        if len(words) and len(self.words) <= MAX_STRAY_WORDS:
            self.words.update(map(fold, words.head(_FIRST_LOOK_ROWS).to_list()))

    def _add_numbers(self, distinct: pl.Series, cells: Cells) -> pl.Series:
        """Returns the values that are no number under either mark."""
        self.is_spelled |= distinct.cast(pl.Float64, strict=False).has_nulls()
        self.has_codes |= self._thorough and distinct.str.contains(CODE).any()
        point, comma = (parse_numbers(distinct, mark) for mark in get_args(DecimalMark))
        readings: dict[DecimalMark, tuple[pl.Series, pl.Series]] = {"point": (point, comma), "comma": (comma, point)}
        for mark, (own, other) in readings.items():
            self._tally(own, mark)
            if mark not in self.proofs and len(only := distinct.filter(own.is_not_null() & other.is_null())):
                self.proofs[mark] = cells.quote(only[0])
        if len(both := distinct.filter(point != comma)):
            self.ambiguous = self.ambiguous or cells.quote(both[0])
            self.ambiguous_comma |= both.str.contains(",").any()
        return distinct.filter(point.is_null() & comma.is_null())

    def _count(self, numbers: int, words: int) -> None:
        self.count += numbers
        self.filled += numbers + words

    def _tally(self, numbers: pl.Series, *marks: DecimalMark) -> None:
        for some in (numbers.head(100), numbers):
            if len(self._levels) <= FEW_LEVELS:
                self._levels |= set(some.unique().head(FEW_LEVELS + 2).to_list()) - {None}
        if numbers.dtype.is_float() and any(self.is_whole[mark] for mark in marks) and not all_whole(numbers):
            self.is_whole |= dict.fromkeys(marks, False)


def _has_codes(text: pl.Series, numbers: pl.Series) -> bool:
    """Only the cells that begin with 00 to 09, or stand for a huge number, are worth a pattern."""
    likely = ((text >= "00") & (text < "0:")) | (numbers >= 10**16)
    return likely.any() and text.filter(likely).str.contains(CODE).any()


class DateEvidence:
    """Which orders of day, month and year fit every value so far. `counted` admits bare numbers as dates."""

    def __init__(self, missing: frozenset[str], given: DateOrder | None, *, counted: bool) -> None:
        self._missing, self._given, self._counted = missing, given, counted
        self._orders: list[DateOrder] = [given] if given else ["dmy", "mdy", "ymd"]
        self._misfits: dict[DateOrder, str] = {}
        self._dotted = True
        self._has_dates = False
        self.is_iso: bool | None = None
        self.is_spelled = False
        """Whether some value is neither in ISO 8601 nor a bare number, so that the order may matter."""
        self.stray = ""
        """A value that is no date, in a column where most are."""
        self.ambiguous = ""

    @property
    def fits(self) -> bool:
        return bool(self._orders)

    @property
    def is_ambiguous(self) -> bool:
        """Dates with dots, such as 01.02.2027, are day first wherever they are used."""
        return bool(self.ambiguous) and {"dmy", "mdy"} <= set(self._orders) and not self._dotted

    @property
    def is_settled(self) -> bool:
        return len(self._orders) <= 1

    def add(self, cells: Cells) -> None:
        if not (self._counted or self._has_dates) and 2 * cells.once(plain_numbers).count() > cells.values.count():
            self._orders, self.is_iso = [], False
            return
        iso = cells.once(iso_dates)
        rest = unparsed(cells.values, iso)
        self.is_iso = self.is_iso is not False and rest.is_empty()
        if rest.is_empty():
            self._has_dates = True
        elif not (self._counted and cells.once(plain_numbers).count() == len(rest)):
            for part in (rest,) if self.is_spelled else (rest.head(_FIRST_LOOK_ROWS), rest.slice(_FIRST_LOOK_ROWS)):
                if len(part) and self.fits and not (self._counted and self.is_settled):
                    self._add_spelled(part, iso.count(), cells)

    def _add_spelled(self, text: pl.Series, iso_rows: int, cells: Cells) -> None:
        text = not_missing(text.unique(maintain_order=True), self._missing)
        if text.is_empty():
            self._has_dates |= iso_rows > 0
            return
        self.is_spelled = True
        if not self._counted and not self._all_dates(text, iso_rows, cells):
            self._orders = []
        elif len(ordered := text.filter(text.str.contains(r"^\D*\d{1,2}[-/., ]+\d{1,2}[-/., ]+\d"))):
            self._add_ordered(ordered, cells)

    def absorb(self, later: Self) -> None:
        """Takes in what later rows showed."""
        self._orders = [order for order in self._orders if order in later._orders]
        self._misfits = later._misfits | self._misfits
        self._dotted &= later._dotted
        self._has_dates |= later._has_dates
        self.is_spelled |= later.is_spelled
        self.is_iso = later.is_iso if self.is_iso is None else self.is_iso and later.is_iso is not False
        self.stray = self.stray or later.stray
        self.ambiguous = self.ambiguous or later.ambiguous

    def _all_dates(self, text: pl.Series, iso_rows: int, cells: Cells) -> bool:
        likely = text.str.contains(r"[0-9][^0-9]+[0-9]+[^0-9]+[0-9]|[A-Za-z].*[0-9]{2}")
        if not self._has_dates and 2 * likely.sum() + iso_rows < len(text):
            return False
        is_date = pl.repeat(False, len(text), eager=True)
        for order in self._orders:
            is_date = is_date if is_date.all() else is_date | parse_dates(text, order).is_not_null()
        self._has_dates |= 2 * is_date.sum() + iso_rows > len(text)
        if self._has_dates and not is_date.all():
            self.stray = cells.quote(text.filter(~is_date)[0])
        return is_date.all()

    def _add_ordered(self, text: pl.Series, cells: Cells) -> None:
        if self._orders[1:] and "ymd" in self._orders and text.str.contains(r"^\D*\d+\D+\d+\D+\d{4}").any():
            self._orders.remove("ymd")
        dates = {order: parse_dates(text, order) for order in self._orders}
        if self._counted:  # A value that fits no order is refused later, by name.
            usable = pl.DataFrame(dates).select(pl.any_horizontal(pl.all().is_not_null())).to_series()
            text, dates = text.filter(usable), {order: parsed.filter(usable) for order, parsed in dates.items()}
        self._dotted &= text.str.contains(r"^\s*\d+\. ?\d+\.").all()
        if {"dmy", "mdy"} <= dates.keys() and len(both := text.filter(dates["dmy"] != dates["mdy"])):
            self.ambiguous = self.ambiguous or cells.quote(both[0])
        for order, parsed in dates.items():
            if parsed.has_nulls():
                self._orders.remove(order)
                self._misfits[order] = cells.quote(text.filter(parsed.is_null())[0])
                self.stray = self.stray or self._misfits[order]

    def order(self, column: str) -> DateOrder:
        if self.is_ambiguous:
            raise BadInput(
                f"{column} holds {self.ambiguous}, which may have the day or the month first. "
                f"Say which with {Option('date_order', 'dmy')} or {Option('date_order', 'mdy')}.",
                "date_order",
            )
        if not self._orders:
            raise BadInput(
                f"{column} mixes two orders of day and month: {' and '.join(list(self._misfits.values())[:2])}."
            )
        return self._orders[0]
