"""A table: one or more sources with the same columns, read in batches under one settled schema."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import Any

import polars as pl

from penchant.domain.reading import DecimalMark, ReadOptions
from penchant.domain.validation import flag
from penchant.tables import roles
from penchant.tables.delimited import text_schema
from penchant.tables.evidence import NumberEvidence
from penchant.tables.limits import MIB
from penchant.tables.parallel import in_parallel
from penchant.tables.reading import Reading, as_text
from penchant.tables.screen import Screen, Screened
from penchant.tables.source import LINE, Batch, Notes, Source, listed
from penchant.tables.survey import ColumnType, Survey
from penchant_models.errors import BadInput
from penchant_models.values import fold

HELD_BYTES = 128 * MIB
"""Batches that were read to settle the schema are kept up to this size. A larger table is read twice."""
_CELL_BYTES = 16

Types = Mapping[str, ColumnType]
Spread = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
Pairing = Callable[[Batch], tuple[pl.DataFrame, pl.DataFrame]]


class Table:
    """Made by `reader.open_table` or `reader.table_from`.

    Types come out as: id and text, String; number, Float64; flag, Boolean; date, Datetime without a zone; auto,
    whichever of these fits the whole column, or Int64 for whole numbers. Columns keep the table's order.
    """

    def __init__(self, sources: Sequence[Source], options: ReadOptions, notes: Notes) -> None:
        self.columns = list(sources[0].columns)
        self.notes = notes
        self._sources = [_Aligned.to(sources[0], source) for source in sources]
        self._options = options
        schemas = {source.schema for source in sources}
        self._schema = schemas.pop() if len(schemas) == 1 else None

    def column(self, role: str, given: str | None) -> str:
        """The real name of the column `given`, or else of the one whose header unmistakably fits `role`."""
        name = self.optional_column(role, given)
        if name is None:
            raise BadInput(f"Name the {role} column with {flag(role)}. {self._choices()}", role)
        return name

    def optional_column(self, role: str, given: str | None) -> str | None:
        if given is not None:
            return self._named(given, role)
        found = roles.candidates(role, self.columns)
        if len(found) > 1:
            raise BadInput(f"The {role} column could be {' or '.join(found)}. Name it with {flag(role)}.", role)
        if found:
            self.notes.add(f"Took {found[0]} as the {role} column.")
        return found[0] if found else None

    def leave_out(self, screens: Mapping[str, Screen]) -> None:
        """From now on, every way of reading drops the rows that a column's screen picks."""
        for place, aligned in enumerate(self._sources):
            own = {aligned.own_names[name]: screen for name, screen in screens.items()}
            self._sources[place] = _Aligned(Screened(aligned.source, own), aligned.own_names)

    def read(self, types: Types, others: bool = False) -> pl.DataFrame:
        """The whole table in memory. `others` adds the columns that `types` does not name, as "auto"."""
        readings, batches = self._settle(types, others, held_bytes=math.inf)
        return pl.concat(in_parallel(partial(_convert, readings=readings), batches))

    def batches(self, types: Types, others: bool = False) -> Iterator[pl.DataFrame]:
        """As `read`, in bounded memory. There is always a batch, if only an empty one."""
        readings, batches = self._settle(types, others, HELD_BYTES)
        return (_convert(batch, readings) for batch in batches)

    def batches_with_cells(self, types: Types, *, typed: bool = False) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """Each of `batches` beside every column of the same rows as the file has them, for writing back.

        A text file's cells are text. For a format that has types, `typed` makes numbers and dates of the columns
        that hold nothing else.
        """
        surveys, plain = self._surveys(types, others=False), self._plain_surveys(typed)
        batches = self._survey([*surveys, *plain], self.columns, HELD_BYTES)
        return map(self._pairing(surveys, plain), batches)

    def partitions(self, types: Types, others: bool = False, spread: Spread = map) -> list[Callable[..., pl.DataFrame]]:
        """Picklable readers, one for each file or piece of a file. In order, their frames make up `read`.

        Each takes optional `Notes` to add to. `spread` is a `map` that may cut and survey the files elsewhere.
        """
        surveys = self._surveys(types, others)
        pieces = self._survey_apart(surveys, spread)
        readings = [survey.settle(self.notes) for survey in surveys]
        return [partial(_read_piece, piece, readings) for piece in pieces]

    def partitions_with_cells(
        self, types: Types, spread: Spread, *, typed: bool = False
    ) -> list[Callable[[Notes], Iterator[tuple[pl.DataFrame, pl.DataFrame]]]]:
        """As `partitions`, with each reader giving its share of `batches_with_cells`."""
        surveys, plain = self._surveys(types, others=False), self._plain_surveys(typed)
        pieces = self._survey_apart([*surveys, *plain], spread)
        pair = self._pairing(surveys, plain)
        return [partial(_pair_piece, piece, self.columns, pair) for piece in pieces]

    def _plain_surveys(self, typed: bool) -> list[Survey]:
        return self._surveys({}, others=typed and (self._schema is None or self._schema.startswith(text_schema(""))))

    def _pairing(self, surveys: list[Survey], plain: list[Survey]) -> Pairing:
        readings = [survey.settle(self.notes) for survey in surveys]
        lossless = [reading for survey in plain if (reading := survey.settle_if_lossless())]
        return partial(_with_cells, readings, lossless, self.columns, self._schema)

    def _survey_apart(self, surveys: list[Survey], spread: Spread) -> "list[_Aligned]":
        """Settles the surveys piece by piece, and returns the pieces."""
        pieces = list(chain.from_iterable(spread(_Aligned.pieces, self._sources))) or self._sources[:1]
        # The first piece often settles everything.
        for some in (pieces[:1], pieces[1:]):
            if unsettled := [survey for survey in surveys if not survey.is_settled]:
                for found in spread(partial(_survey_piece, [survey.apart() for survey in unsettled]), some):
                    for survey, later in zip(unsettled, found, strict=True):
                        survey.absorb(later)
        return pieces

    def _named(self, given: str, role: str | None = None) -> str:
        if given in self.columns:
            return given
        for simplify in (fold, roles.squeeze):
            if len(found := [name for name in self.columns if simplify(name) == simplify(given)]) == 1:
                return found[0]
        raise BadInput(f"There is no column {given!r}. {self._choices()}", role)

    def _choices(self) -> str:
        return f"The columns are: {listed(self.columns, 150)}."

    def _settle(self, types: Types, others: bool, held_bytes: float) -> tuple[list[Reading], Iterable[Batch]]:
        surveys = self._surveys(types, others)
        batches = self._survey(surveys, [survey.column for survey in surveys], held_bytes)
        return [survey.settle(self.notes) for survey in surveys], batches

    def _surveys(self, types: Types, others: bool) -> list[Survey]:
        asked = {self._named(name): kind for name, kind in types.items()}
        names = [name for name in self.columns if others or name in asked]
        return [Survey(name, asked.get(name, "auto"), self._options, self._usual_decimal) for name in names]

    def _survey(self, surveys: list[Survey], wanted: list[str], held_bytes: float) -> Iterable[Batch]:
        """Reads as far as it takes to settle every survey, and returns all the table's batches from its start."""
        unread = _batches(self._sources, wanted, self.notes)
        held: list[Batch] = []
        size = 0.0
        while not all(survey.is_settled for survey in surveys) and (batch := next(unread, None)):
            list(in_parallel(partial(_add, batch), [survey for survey in surveys if not survey.is_settled]))
            size += batch.frame.estimated_size() + _CELL_BYTES * batch.frame.height * batch.frame.width
            held = [*held, batch] if size <= held_bytes else []
        return chain(_drain(held), unread) if size <= held_bytes else _batches(self._sources, wanted, self.notes)

    def _usual_decimal(self, with_comma: bool) -> DecimalMark | None:
        """The mark that other columns show. Failing that, 1.234 is a fraction unless semicolons hint otherwise."""
        if len(self._shown_marks) == 1:
            return self._shown_marks[0]
        return None if with_comma or self._schema == text_schema(";") else "point"

    @cached_property
    def _shown_marks(self) -> list[DecimalMark]:
        batch = next(_batches(self._sources, self.columns, Notes()))
        marks: set[DecimalMark] = set()
        for name in self.columns:
            if batch.frame[name].dtype == pl.String:
                evidence = NumberEvidence(frozenset(), None, thorough=False)
                evidence.add(batch.cells(name).slice(0, 1_000))
                marks.update(() if evidence.words else evidence.proofs)
        return list(marks)


@dataclass(frozen=True)
class _Aligned:
    """A source under the column names of the table's first source, whatever their order and case in its own."""

    source: Source
    own_names: dict[str, str]

    @classmethod
    def to(cls, first: Source, source: Source) -> "_Aligned":
        if first.columns == source.columns:
            return cls(source, {name: name for name in first.columns})
        expected, own = ({fold(name): name for name in each.columns} for each in (first, source))
        if odd := [(expected | own)[key] for key in sorted(expected.keys() ^ own.keys())]:
            raise BadInput(
                f"{first.name} and {source.name} are not parts of one table: only one has {listed(odd, 10)}."
            )
        return cls(source, {name: own[key] for key, name in expected.items()})

    def batches(self, wanted: Sequence[str], notes: Notes) -> Iterator[Batch]:
        for batch in self.source.batches([self.own_names[name] for name in wanted], notes):
            cells = {name: batch.frame[self.own_names[name]] for name in wanted}
            yield Batch(pl.DataFrame({LINE: batch.frame[LINE], **cells}), batch.place)

    def pieces(self) -> list["_Aligned"]:
        return [_Aligned(piece, self.own_names) for piece in self.source.pieces()]


def _batches(sources: Sequence[_Aligned], wanted: Sequence[str], notes: Notes) -> Iterator[Batch]:
    filled = (batch for source in sources for batch in source.batches(wanted, notes) if batch.frame.height)
    yield next(filled, Batch(pl.DataFrame(schema=dict.fromkeys([LINE, *wanted], pl.String)), ""))
    yield from filled


def _add(batch: Batch, survey: Survey) -> None:
    survey.add(batch.cells(survey.column))


def _drain(held: list[Batch]) -> Iterator[Batch]:
    while held:
        yield held.pop(0)


def _convert(batch: Batch, readings: list[Reading]) -> pl.DataFrame:
    return pl.DataFrame({reading.column: reading.convert(batch.cells(reading.column)) for reading in readings})


def _with_cells(
    readings: list[Reading], lossless: list[Reading], columns: list[str], schema: str | None, batch: Batch
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Where batches might differ in type (JSON, a query, unlike files), the cells are given as text."""
    cells = batch.frame[columns]
    if not schema:
        cells = pl.DataFrame([as_text(column) for column in cells])
    return _convert(batch, readings), cells.with_columns(_convert(batch, lossless))


def _survey_piece(blank: list[Survey], piece: _Aligned) -> list[Survey]:
    surveys = [survey.apart() for survey in blank]
    for batch in _batches([piece], list(dict.fromkeys(survey.column for survey in surveys)), Notes()):
        for survey in surveys:
            _add(batch, survey)
        if all(survey.is_settled for survey in surveys):
            break
    return surveys


def _read_piece(piece: _Aligned, readings: list[Reading], notes: Notes | None = None) -> pl.DataFrame:
    batches = _batches([piece], [reading.column for reading in readings], Notes() if notes is None else notes)
    return pl.concat([_convert(batch, readings) for batch in batches])


def _pair_piece(
    piece: _Aligned, columns: list[str], pair: Pairing, notes: Notes
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    return map(pair, _batches([piece], columns, notes))
