"""What every format offers to a table: its column names, and its cells before any type is given to them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import polars as pl

from penchant.tables.values.text import Parse, as_text

BATCH_CELLS = 1_000_000
FEWEST_BATCH_ROWS = 10_000
"""Below this, the fixed cost of each column in each batch outweighs the work."""
LINE = "\0line"
"""The column that travels with cells and says where each row came from."""
GAP = "\0gap"
"""Where rows that are not data were taken out, the column that says how many stood just above each row."""


@dataclass(frozen=True)
class Cells:
    """One column of a batch, able to say where a value stands."""

    values: pl.Series
    lines: pl.Series
    place: str
    """Words for a line number to follow: 'orders.csv, line'."""
    _parsed: dict[Parse, pl.Series] = field(default_factory=dict, init=False)

    def once(self, parse: Parse) -> pl.Series:
        """`parse(values)`, kept so that the survey and the conversion need not both do it."""
        if parse not in self._parsed:
            self._parsed[parse] = parse(self.values)
        return self._parsed[parse]

    def as_text(self) -> "Cells":
        return self if self.values.dtype == pl.String else replace(self, values=as_text(self.values))

    def quote(self, value: object) -> str:
        """Quotes a value with its place, for a message: "'abc' (orders.csv, line 7)"."""
        return f"{shorten(str(value))!r} ({self.place} {self.lines.filter(self.values == value)[0]})"

    def head(self, rows: int) -> "Cells":
        return Cells(self.values.head(rows), self.lines.head(rows), self.place)


@dataclass(frozen=True)
class Batch:
    """Rows as the file has them, with a `LINE` column."""

    frame: pl.DataFrame
    place: str
    _cells: dict[str, Cells] = field(default_factory=dict, init=False)

    def cells(self, column: str) -> Cells:
        return self._cells.setdefault(column, Cells(self.frame[column], self.frame[LINE], self.place))


class Notes(list[str]):
    """What was chosen or skipped, each said once however often the table is read."""

    def add(self, note: str) -> None:
        if note not in self:
            self.append(note)


class Source(Protocol):
    """One file, sheet, query or frame."""

    @property
    def name(self) -> str: ...

    @property
    def columns(self) -> list[str]: ...

    @property
    def schema(self) -> str | None:
        """Equal for two sources whose cells have the same types. None where types may change between batches."""

    def batches(self, wanted: Sequence[str], notes: Notes) -> Iterator[Batch]:
        """Batches that hold at least the `wanted` columns, in bounded memory."""

    def pieces(self) -> Sequence["Source"]:
        """The same rows as picklable sources that can be read apart."""


@dataclass(frozen=True)
class FrameSource:
    """Rows that are already in memory."""

    frame: pl.DataFrame
    name: str

    @property
    def columns(self) -> list[str]:
        return [name for name in self.frame.columns if name not in (LINE, GAP)]

    @property
    def schema(self) -> str:
        return str(self.frame.drop(LINE, GAP, strict=False).schema)

    def batches(self, wanted: Sequence[str], notes: Notes) -> Iterator[Batch]:
        numbered = self.frame if LINE in self.frame.columns else self.frame.with_row_index(LINE, 1)
        for frame in numbered.iter_slices(batch_rows(len(wanted))):
            yield Batch(frame, f"{self.name}, row")

    def pieces(self) -> Sequence[Source]:
        return [self]


def batch_rows(columns: int) -> int:
    return max(BATCH_CELLS // max(columns, 1), FEWEST_BATCH_ROWS)


def text_schema(separator: str) -> str:
    """The `Source.schema` of delimited text."""
    return f"text separated by {separator}"


def shorten(text: str, length: int = 60) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def listed(names: Sequence[str], most: int = 60) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(shorten, names[:most])) + more


def reason(error: BaseException) -> str:
    """The first line of a library's error, without its advice to programmers."""
    return shorten(str(error).strip().partition("\n")[0].rstrip("."), 200)
