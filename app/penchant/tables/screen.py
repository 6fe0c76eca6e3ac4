"""A source without the rows of people who were erased."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import polars as pl

from penchant.tables.reading import as_text
from penchant.tables.source import Batch, Notes, Source, Wrapper
from penchant.tables.spelling import parse_ids

Screen: TypeAlias = Callable[[list[str]], Collection[str]]
"""Says which of some ids are to be left out. It can be pickled."""


@dataclass(frozen=True)
class Screened(Wrapper):
    screens: Mapping[str, Screen]
    """By column."""

    @property
    def columns(self) -> list[str]:
        return self.source.columns

    def batches(self, wanted: Sequence[str], notes: Notes) -> Iterator[Batch]:
        for batch in self.source.batches(list(dict.fromkeys([*wanted, *self.screens])), notes):
            frame = batch.frame
            for column, screen in self.screens.items():
                ids = parse_ids(as_text(frame[column]), ())
                if erased := screen(ids.drop_nulls().unique().to_list()):
                    frame = frame.filter(~ids.is_in(pl.Series(list(erased)).implode()).fill_null(False))
                    notes.add("Left out the rows of people who were erased.")
            yield Batch(frame, batch.place)

    def pieces(self) -> Sequence[Source]:
        return [replace(self, source=piece) for piece in self.source.pieces()]
