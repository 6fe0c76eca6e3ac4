"""One source as a share of a table: under the table's column names, and without the rows that are screened out."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import polars as pl

from penchant.tables.source import GAP, LINE, Batch, Notes, Source, listed
from penchant.tables.values.text import as_text, parse_ids
from penchant_models.errors import BadInput
from penchant_models.values import fold

Screen: TypeAlias = Callable[[list[str]], Collection[str]]
"""Says which of some ids are to be left out. It can be pickled."""


@dataclass(frozen=True)
class Partition:
    source: Source
    constants: dict[str, str]
    """Further columns that hold one value each, from the names of folders."""
    own_names: dict[str, str]
    """The name here of each of the table's columns."""
    screens: tuple[tuple[str, Screen], ...] = ()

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

    def screened(self, screens: Mapping[str, Screen]) -> Self:
        return replace(self, screens=(*self.screens, *screens.items()))

    def pieces(self) -> list[Self]:
        return [replace(self, source=piece) for piece in self.source.pieces()]

    def batches(self, wanted: Sequence[str], notes: Notes) -> Iterator[Batch]:
        names = {name: self.own_names[name] for name in [*wanted, *(column for column, _ in self.screens)]}
        constants = [pl.lit(value).alias(name) for name, value in self.constants.items()]
        for batch in self.source.batches([own for own in names.values() if own not in self.constants], notes):
            cells = batch.frame.with_columns(constants) if constants else batch.frame
            places = {name: cells[name] for name in (LINE, GAP) if name in cells}
            frame = pl.DataFrame(places | {name: cells[own] for name, own in names.items()})
            yield Batch(self._unscreened(frame, notes), batch.place)

    def _unscreened(self, frame: pl.DataFrame, notes: Notes) -> pl.DataFrame:
        for column, screen in self.screens:
            ids = parse_ids(as_text(frame[column]), ())
            if erased := screen(ids.drop_nulls().unique().to_list()):
                frame = frame.filter(~ids.is_in(pl.Series(list(erased)).implode()).fill_null(False))
                notes.add("Left out the rows of people who were erased.")
        return frame


def batches_of(partitions: Sequence[Partition], wanted: Sequence[str], notes: Notes) -> Iterator[Batch]:
    """The batches that hold rows, or else one that is empty."""
    filled = (batch for partition in partitions for batch in partition.batches(wanted, notes) if batch.frame.height)
    yield next(filled, None) or Batch(pl.DataFrame(schema=dict.fromkeys([LINE, *wanted], pl.String)), "")
    yield from filled
