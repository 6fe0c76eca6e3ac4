"""The first rows of a table, read leniently, as evidence of what its columns hold."""

from dataclasses import dataclass, field, replace
from typing import Self

import polars as pl

from penchant.domain.reading import DateOrder, DecimalMark, ReadOptions
from penchant.tables.table import Table
from penchant.tables.values.dates import iso_dates, spelled_dates
from penchant.tables.values.numbers import parse_numbers
from penchant.tables.values.text import as_text, parse_ids
from penchant_models.values import fold

_DATES_TRIED = 50


@dataclass(frozen=True)
class Sample:
    """Some rows as the file has them. `is_whole` says that they are all of its rows."""

    cells: pl.DataFrame
    options: ReadOptions
    is_whole: bool
    _texts: dict[str, pl.Series] = field(default_factory=dict, init=False)
    _numbers: dict[str, pl.Series] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, table: Table, rows: int, *, filtered: bool = True) -> Self:
        cells = table.head(rows, filtered=filtered)
        return cls(cells, table.options, is_whole=len(cells) < rows)

    def __len__(self) -> int:
        return len(self.cells)

    def only(self, rows: pl.Series) -> Self:
        return self if rows.all() else replace(self, cells=self.cells.filter(rows))

    def text(self, column: str) -> pl.Series:
        if column not in self._texts:
            self._texts[column] = parse_ids(as_text(self.cells[column]), frozenset(map(fold, self.options.missing)))
        return self._texts[column]

    def numbers(self, column: str) -> pl.Series:
        """Under the decimal mark that fits most cells, and null for the rest."""
        if column not in self._numbers:
            self._numbers[column] = self._parsed(as_text(self.cells[column]))
        return self._numbers[column]

    def _parsed(self, text: pl.Series) -> pl.Series:
        marks: list[DecimalMark] = [self.options.decimal] if self.options.decimal else ["point", "comma"]
        first = parse_numbers(text, marks[0])
        return (
            first if first.count() == text.count() else max(first, parse_numbers(text, marks[-1]), key=pl.Series.count)
        )

    def filled(self, column: str) -> float:
        """The share of rows with a value."""
        return self.text(column).count() / max(len(self), 1)

    def holds_numbers(self, column: str) -> bool:
        return 2 * self.numbers(column).count() > self.text(column).count()

    def holds_dates(self, column: str) -> bool:
        text = self.text(column).drop_nulls().head(_DATES_TRIED)
        orders: list[DateOrder] = [self.options.date_order] if self.options.date_order else ["dmy", "mdy"]
        return bool(iso_dates(text).count()) or any(
            spelled_dates(text, order, counted=True).count() for order in orders
        )
