"""A table: one or more sources with the same columns, read in batches under one settled schema."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any, TypeAlias

import polars as pl

from penchant.domain.reading import DecimalMark, ReadOptions
from penchant.tables import roles
from penchant.tables.conversion import Conversion
from penchant.tables.limits import MIB
from penchant.tables.parallel import in_parallel
from penchant.tables.partition import Partition, Screen, Screening, Step, batches_of
from penchant.tables.reshaping import ROW, AsAbove, SpreadList
from penchant.tables.source import GAP, Batch, Notes, listed, text_schema
from penchant.tables.survey import ColumnType, Survey
from penchant.tables.values.evidence import NumberEvidence
from penchant.tables.values.text import as_text
from penchant.tables.where import Filter
from penchant_models.errors import BadInput, Option
from penchant_models.values import fold

HELD_BYTES = 64 * MIB
"""Batches that wait for the schema to be settled are kept up to this size. Past it, they are read again."""
_CELL_BYTES = 24
_FEW_COLUMNS = 8
"""So few are surveyed while the next batches are parsed, and threads of their own would only get in the way."""

Types: TypeAlias = Mapping[str, ColumnType]
Spread: TypeAlias = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
"""A `map` that may run elsewhere."""


@dataclass(frozen=True)
class Rows:
    """A batch that is to be written back with something added."""

    values: pl.DataFrame
    """The columns that were asked for, in their types."""
    cells: pl.DataFrame
    """Every column, as the file has it."""
    gaps: pl.Series | None
    """How many rows that are not data, such as empty ones, stand just above each row."""


class Table:
    """Made by `reader.open_table` or `reader.table_from`.

    Types come out as: id and text, String; number, Float64; flag, Boolean; date, Datetime without a zone; auto,
    whichever of these fits the whole column, or Int64 for whole numbers; money, a struct of a number's `value` and
    the `currency` that was written beside it. Columns keep the table's order.
    """

    def __init__(self, partitions: Sequence[Partition], options: ReadOptions, notes: Notes) -> None:
        self.columns = partitions[0].columns
        self.notes = notes
        self.options = options
        self._sources = [partition.named_like(partitions[0]) for partition in partitions]
        self.spread: SpreadList | None = None
        self.as_above: AsAbove | None = None
        self._screens: dict[str, Step] = {}
        self._filters: list[Filter] | None = None
        schemas = {partition.source.schema for partition in partitions}
        self._schema = schemas.pop() if len(schemas) == 1 else None

    def column(self, role: str, given: str | None) -> str:
        """The real name of the column `given`, or else of the one whose header unmistakably fits `role`."""
        name = self.optional_column(role, given)
        if name is None:
            raise self.lacks(role)
        return name

    def lacks(self, role: str) -> BadInput:
        """The refusal of a table in which no column was found for `role`."""
        return BadInput(f"Name the {role} column with {Option(role)}. {self._choices()}", role)

    def optional_column(self, role: str, given: str | None) -> str | None:
        if given is not None:
            return self._named(given, role)
        found = roles.candidates(role, self.columns)
        if len(found) > 1:
            raise BadInput(f"The {role} column could be {' or '.join(found)}. Name it with {Option(role)}.", role)
        if found:
            self.notes.add(f"Took {found[0]} as the {role} column.")
        return found[0] if found else None

    def leave_out(self, screens: Mapping[str, Screen]) -> None:
        """From now on, every way of reading drops the rows that a column's screen picks."""
        self._screens |= {column: Screening(column, screen) for column, screen in screens.items()}

    def reshape(self, step: AsAbove | SpreadList) -> None:
        """From now on, every way of reading takes this step, before it leaves out any row."""
        if isinstance(step, AsAbove):
            self.as_above = step
        else:
            self.spread, self.columns = step, [*self._sources[0].columns, *step.adds]
        self._filters = None

    @property
    def filters(self) -> list[Filter]:
        """The conditions of the option `where`, ready to be applied."""
        if self._filters is None:
            self._filters = [self._settled(Filter.parse(text)) for text in self.options.where]
        return self._filters

    def head(self, rows: int, *, filtered: bool = True) -> pl.DataFrame:
        """The first rows as the file has them, reshaped. Screens leave nobody out of these."""
        frames: list[pl.DataFrame] = []
        for batch in batches_of(self._taking(*(self.filters if filtered else ())), self.columns, Notes()):
            frames.append(batch.frame.select(self.columns).head(rows - sum(map(len, frames))))
            if sum(map(len, frames)) == rows:
                break
        if len({tuple(frame.dtypes) for frame in frames}) > 1:
            frames = [pl.DataFrame([as_text(column) for column in frame]) for frame in frames]
        return pl.concat(frames)

    def read(self, types: Types, others: bool = False) -> pl.DataFrame:
        """The whole table in memory. `others` adds the columns that `types` does not name, as "auto"."""
        return pl.concat(in_parallel(lambda convert: convert(), self._conversions(types, others, math.inf)))

    def batches(self, types: Types, others: bool = False) -> Iterator[pl.DataFrame]:
        """Gives the rows of `read` in bounded memory. There is always a batch, if only an empty one."""
        return (convert() for convert in self._conversions(types, others, HELD_BYTES))

    def partitions(self, types: Types, others: bool = False, spread: Spread = map) -> list[Callable[..., pl.DataFrame]]:
        """Picklable readers, one for each file or piece of a file. In order, their frames make up `read`.

        Each takes optional `Notes` to add to. The files are cut and surveyed through `spread`.
        """
        surveys = self._surveys(types, others)
        pieces = self._survey_apart(surveys, spread)
        return [partial(_read_piece, piece, self._settle(surveys)) for piece in pieces]

    def rows(self, types: Types, *, typed: bool = False) -> Iterator[Rows]:
        """Gives each of `batches` beside the cells that it came from.

        A text file's cells are text. For writing to a format that has types, `typed` makes numbers and dates of the
        columns that hold nothing else.
        """
        surveys, of_cells = self._surveys(types, others=False), self._cell_surveys(typed)
        batches = self._surveyed([*surveys, *of_cells], self.columns, HELD_BYTES)
        return (self._to_rows(surveys, of_cells)(batch) for batch in batches)

    def partitioned_rows(
        self, types: Types, spread: Spread, *, typed: bool = False
    ) -> list[Callable[[Notes], Iterator[Rows]]]:
        """Gives a reader for each of `partitions`, which yields its share of `rows`."""
        surveys, of_cells = self._surveys(types, others=False), self._cell_surveys(typed)
        pieces = self._survey_apart([*surveys, *of_cells], spread)
        return [partial(_rows_of_piece, piece, self._to_rows(surveys, of_cells)) for piece in pieces]

    @property
    def _partitions(self) -> list[Partition]:
        return self._taking(*self.filters, *self._screens.values())

    def _taking(self, *steps: Step) -> list[Partition]:
        reshapes = [step for step in (self.spread, self.as_above) if step]
        return [replace(source, steps=(*reshapes, *steps)) for source in self._sources]

    def _settled(self, parsed: Filter) -> Filter:
        """The filter with its columns' real names, and with how those that it compares by order are read."""
        named = parsed.with_columns(partial(self._named, role="where"))
        surveys = self._surveys({one.column: one.compared_as for one in named.conditions if one.compared_as}, False)
        batches = batches_of(self._taking(), named.reads, Notes())
        while not all(survey.is_settled for survey in surveys) and (batch := next(batches, None)):
            for survey in surveys:
                _add(batch, survey)
        return replace(named, conversions={conversion.column: conversion for conversion in self._settle(surveys)})

    def check_some_row_is_kept(self, height: int) -> None:
        """Notes the filters, or refuses them if they leave no row."""
        if conditions := " and ".join(self.options.where):
            if not height:
                raise BadInput(f"No row meets the condition {conditions}.", "where")
            self.notes.add(f"Kept only the rows where {conditions}.")

    def _named(self, given: str, role: str | None = None) -> str:
        if given in self.columns:
            return given
        for simplify in (fold, roles.squeeze):
            if len(found := [name for name in self.columns if simplify(name) == simplify(given)]) == 1:
                return found[0]
        names = {fold(name): name for name in self.columns}
        hint = "".join(f" Did you mean {names[near]}?" for near in get_close_matches(fold(given), names, 1, 0.75))
        raise BadInput(f"There is no column {given!r}.{hint} {self._choices()}", role)

    def _choices(self) -> str:
        return f"The columns are: {listed([name for name in self.columns if name != ROW], 150)}."

    def _surveys(self, types: Types, others: bool) -> list[Survey]:
        asked = {self._named(name): kind for name, kind in types.items()}
        names = [name for name in self.columns if others or name in asked]
        return [Survey(name, asked.get(name, "auto"), self.options, self.usual_decimal) for name in names]

    def _cell_surveys(self, typed: bool) -> list[Survey]:
        return self._surveys({}, others=typed and (self._schema is None or self._schema.startswith(text_schema(""))))

    def _settle(self, surveys: list[Survey]) -> list[Conversion]:
        return [survey.settle(self.notes) for survey in surveys]

    def _conversions(self, types: Types, others: bool, held_bytes: float) -> Iterator[Callable[[], pl.DataFrame]]:
        surveys = self._surveys(types, others)
        batches = self._surveyed(surveys, [survey.column for survey in surveys], held_bytes)
        return (partial(_convert, self._settle(surveys), batch) for batch in batches)

    def _to_rows(self, surveys: list[Survey], of_cells: list[Survey]) -> Callable[[Batch], Rows]:
        lossless = [conversion for survey in of_cells if (conversion := survey.settle_if_lossless())]
        return partial(_rows, self._settle(surveys), lossless, self.columns, self._schema)

    def _surveyed(self, surveys: list[Survey], wanted: list[str], held_bytes: float) -> Iterator[Batch]:
        """Every batch in order, each as soon as the surveys can tell how it is read."""
        held, size, given = deque[Batch](), 0.0, 0
        for batch in batches_of(self._partitions, wanted, self.notes):
            self.check_some_row_is_kept(batch.frame.height)
            unsettled = [survey for survey in surveys if not survey.is_settled]
            if size > held_bytes and not unsettled:
                break
            list((in_parallel if len(unsettled) > _FEW_COLUMNS else map)(partial(_add, batch), unsettled))
            held.append(batch)
            if size <= held_bytes and not any(survey.needs_later_rows for survey in surveys):
                size, given = 0, given + len(held)
                yield from _drain(held)
            elif (size := size + _size(batch)) > held_bytes:
                held.clear()
        again = islice(batches_of(self._partitions, wanted, self.notes), given, None)
        yield from again if size > held_bytes else _drain(held)

    def _survey_apart(self, surveys: list[Survey], spread: Spread) -> list[Partition]:
        """Settles the surveys piece by piece, and returns the pieces."""
        if self.filters:
            self.check_some_row_is_kept(len(self.head(1)))
        pieces = list(chain.from_iterable(spread(Partition.pieces, self._partitions))) or self._partitions[:1]
        # The first piece often settles everything.
        for some in (pieces[:1], pieces[1:]):
            if unsettled := [survey for survey in surveys if not survey.is_settled]:
                for found in spread(partial(_survey_piece, [survey.apart() for survey in unsettled]), some):
                    for survey, later in zip(unsettled, found, strict=True):
                        survey.absorb(later)
        return pieces

    def usual_decimal(self, with_comma: bool) -> DecimalMark | None:
        """The mark that other columns show. Failing that, 1.234 is a fraction unless semicolons hint otherwise."""
        if len(self._shown_marks) == 1:
            return self._shown_marks[0]
        return None if with_comma or self._schema == text_schema(";") else "point"

    @cached_property
    def _shown_marks(self) -> list[DecimalMark]:
        batch = next(batches_of(self._taking(), self.columns, Notes()))
        marks: set[DecimalMark] = set()
        for name in self.columns:
            if batch.frame[name].dtype == pl.String:
                evidence = NumberEvidence(frozenset(), None, thorough=False)
                evidence.add(batch.cells(name).head(1_000))
                marks.update(() if evidence.words else evidence.proofs)
        return list(marks)


def _add(batch: Batch, survey: Survey) -> None:
    survey.add(batch.cells(survey.column))


def _size(batch: Batch) -> float:
    """Polars counts the bytes of text, but not the view that it keeps of each cell, nor what the cell was parsed to."""
    return batch.frame.estimated_size() + _CELL_BYTES * batch.frame.height * batch.frame.width


def _drain(held: deque[Batch]) -> Iterator[Batch]:
    while held:
        yield held.popleft()


def _convert(conversions: list[Conversion], batch: Batch) -> pl.DataFrame:
    return pl.DataFrame({convert.column: convert(batch.cells(convert.column)) for convert in conversions})


def _rows(
    conversions: list[Conversion], lossless: list[Conversion], columns: list[str], schema: str | None, batch: Batch
) -> Rows:
    """Where batches might differ in type (JSON, a query, unlike files), the cells are given as text."""
    cells = batch.frame[columns]
    if not schema:
        cells = pl.DataFrame([as_text(column) for column in cells])
    gaps = batch.frame.get_column(GAP, default=None)
    return Rows(_convert(conversions, batch), cells.with_columns(_convert(lossless, batch)), gaps)


def _survey_piece(blank: list[Survey], piece: Partition) -> list[Survey]:
    surveys = [survey.apart() for survey in blank]
    for batch in batches_of([piece], list(dict.fromkeys(survey.column for survey in surveys)), Notes()):
        for survey in surveys:
            _add(batch, survey)
        if all(survey.is_settled for survey in surveys):
            break
    return surveys


def _read_piece(piece: Partition, conversions: list[Conversion], notes: Notes | None = None) -> pl.DataFrame:
    batches = batches_of([piece], [convert.column for convert in conversions], Notes() if notes is None else notes)
    return pl.concat([_convert(conversions, batch) for batch in batches])


def _rows_of_piece(piece: Partition, to_rows: Callable[[Batch], Rows], notes: Notes) -> Iterator[Rows]:
    return map(to_rows, batches_of([piece], piece.columns, notes))
