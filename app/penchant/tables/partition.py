"""One source as a share of a table: under the table's column names, reshaped, and without the rows left out."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self, TypeAlias

import polars as pl

from penchant.tables.reshaping import AsAbove
from penchant.tables.source import GAP, LINE, Batch, Notes, Source, listed
from penchant.tables.values.text import as_text, parse_ids
from penchant_models.errors import BadInput
from penchant_models.values import fold

Screen: TypeAlias = Callable[[list[str]], Collection[str]]
"""Says which of some ids are to be left out. It can be pickled."""


class Step(Protocol):
    """Changes a source's batches as they are read. It can be pickled."""

    @property
    def reads(self) -> Sequence[str]: ...

    def __call__(self, batches: Iterator[Batch], notes: Notes) -> Iterator[Batch]: ...


@dataclass(frozen=True)
class Screening:
    """The step that leaves out the rows whose id in `column` is picked by `screen`."""

    column: str
    screen: Screen

    @property
    def reads(self) -> list[str]:
        return [self.column]

    def __call__(self, batches: Iterator[Batch], notes: Notes) -> Iterator[Batch]:
        for batch in batches:
            frame, ids = batch.frame, parse_ids(as_text(batch.frame[self.column]), ())
            if erased := self.screen(ids.drop_nulls().unique().to_list()):
                frame = frame.filter(~ids.is_in(pl.Series(list(erased)).implode()).fill_null(False))
                notes.add("Left out the rows of people who were erased.")
            yield Batch(frame, batch.place)


@dataclass(frozen=True)
class Partition:
    source: Source
    constants: dict[str, str]
    """Further columns that hold one value each, from the names of folders."""
    own_names: dict[str, str]
    """The name here of each of the table's columns."""
    steps: tuple[Step, ...] = ()

    @classmethod
    def of(cls, source: Source, constants: Mapping[str, str] | None = None) -> Self:
        added = {name: value for name, value in (constants or {}).items() if name not in source.columns}
        return cls(source, added, {name: name for name in [*source.columns, *added]})

    @property
    def columns(self) -> list[str]:
        return list(self.own_names)

    def named_like(self, first: "Partition") -> Self:
        """With the columns of `first`, whatever their order and case here."""
        expected, own = ({fold(name): name for name in each.columns} for each in (first, self))
        if odd := [(expected | own)[key] for key in sorted(expected.keys() ^ own.keys())]:
            raise BadInput(
                f"{first.source.name} and {self.source.name} are not parts of one table: "
                f"only one has {listed(odd, 10)}."
            )
        same = first.columns == self.columns
        return self if same else replace(self, own_names={name: own[key] for key, name in expected.items()})

    def pieces(self) -> list[Self]:
        if any(isinstance(step, AsAbove) for step in self.steps):
            return [self]
        return [replace(self, source=piece) for piece in self.source.pieces()]

    def batches(self, wanted: Sequence[str], notes: Notes) -> Iterator[Batch]:
        batches = self._read([*wanted, *(name for step in self.steps for name in step.reads)], notes)
        for step in self.steps:
            batches = step(batches, notes)
        return batches

    def _read(self, wanted: Sequence[str], notes: Notes) -> Iterator[Batch]:
        """Reads those of the wanted columns that no step adds."""
        names = {name: self.own_names[name] for name in wanted if name in self.own_names}
        constants = [pl.lit(value).alias(name) for name, value in self.constants.items()]
        for batch in self.source.batches([own for own in names.values() if own not in self.constants], notes):
            cells = batch.frame.with_columns(constants) if constants else batch.frame
            places = {name: cells[name] for name in (LINE, GAP) if name in cells}
            yield Batch(pl.DataFrame(places | {name: cells[own] for name, own in names.items()}), batch.place)


def batches_of(partitions: Sequence[Partition], wanted: Sequence[str], notes: Notes) -> Iterator[Batch]:
    """The batches that hold rows, or else one that is empty."""
    filled = (batch for partition in partitions for batch in partition.batches(wanted, notes) if batch.frame.height)
    yield next(filled, None) or Batch(pl.DataFrame(schema=dict.fromkeys([LINE, *wanted], pl.String)), "")
    yield from filled
