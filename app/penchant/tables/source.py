"""What every format offers to a table: its column names, and its cells before any type is given to them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import polars as pl

BATCH_ROWS = 250_000
LINE = "\0line"
"""The column that travels with cells and says where each row came from."""


@dataclass(frozen=True)
class Cells:
    """One column of a batch, able to say where a value stands."""

    values: pl.Series
    lines: pl.Series
    place: str
    """Words for a line number to follow: 'orders.csv, line'."""

    def quote(self, value: object) -> str:
        """For a message: "'abc' (orders.csv, line 7)"."""
        return f"{shorten(str(value))!r} ({self.place} {self.lines.filter(self.values == value)[0]})"

    def slice(self, offset: int, length: int | None = None) -> "Cells":
        return Cells(self.values.slice(offset, length), self.lines.slice(offset, length), self.place)


@dataclass(frozen=True)
class Batch:
    """Rows as the file has them, with a `LINE` column."""

    frame: pl.DataFrame
    place: str

    def cells(self, column: str) -> Cells:
        return Cells(self.frame[column], self.frame[LINE], self.place)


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
        return [name for name in self.frame.columns if name != LINE]

    @property
    def schema(self) -> str:
        return str(self.frame.schema)

    def batches(self, wanted: Sequence[str], notes: Notes) -> Iterator[Batch]:
        numbered = self.frame if LINE in self.frame.columns else self.frame.with_row_index(LINE, 1)
        for frame in numbered.select(LINE, pl.selectors.by_name(wanted)).iter_slices(BATCH_ROWS):
            yield Batch(frame, f"{self.name}, row")

    def pieces(self) -> Sequence[Source]:
        return [self]


@dataclass(frozen=True)
class Wrapper:
    """A source that is made from another."""

    source: Source

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def schema(self) -> str | None:
        return self.source.schema


@dataclass(frozen=True)
class WithConstants(Wrapper):
    """A source with further columns that hold one value each."""

    constants: dict[str, str]

    @property
    def columns(self) -> list[str]:
        return [*self.source.columns, *self.constants]

    def batches(self, wanted: Sequence[str], notes: Notes) -> Iterator[Batch]:
        added = [pl.lit(value).alias(name) for name, value in self.constants.items()]
        for batch in self.source.batches([name for name in wanted if name not in self.constants], notes):
            yield Batch(batch.frame.with_columns(added), batch.place)

    def pieces(self) -> Sequence[Source]:
        return [WithConstants(piece, self.constants) for piece in self.source.pieces()]


def shorten(text: str, length: int = 60) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def listed(names: Sequence[str], most: int = 60) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(shorten, names[:most])) + more


def reason(error: BaseException) -> str:
    """The first line of a library's error, without its advice to programmers."""
    return shorten(str(error).strip().partition("\n")[0].rstrip("."), 200)
