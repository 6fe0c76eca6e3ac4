"""What a kind's `train` function is given, and what it gives back."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Generic

import polars as pl
from pydantic import BaseModel
from sqlalchemy import Table as SqlTable
from typing_extensions import TypeVar

from penchant.domain.kinds import Kind
from penchant.domain.reading import ReadOptions
from penchant.domain.sources import JOURNAL
from penchant.domain.versions import Gate
from penchant.storage import models
from penchant.storage.database import Database
from penchant.tables.cluster import Cluster
from penchant.tables.orders.reader import OrderLines
from penchant.tables.reader import Table, open_table, table_from
from penchant.training.erased import without_erased
from penchant.training.history import History
from penchant.training.stored import Stored
from penchant_models.audiences.rule import Rule
from penchant_models.config import Progress
from penchant_models.report import Report
from penchant_models.saved import Saved

Options = TypeVar("Options", bound=BaseModel, covariant=True, default=BaseModel)


@dataclass
class Run(Generic[Options]):
    kind: Kind
    data: str
    reading: ReadOptions
    options: Options
    given_name: str | None
    database: Database
    progress: Progress
    now: datetime
    cluster: Cluster | None = None
    unattended: bool = False
    items_of: Callable[[Stored], Iterable[str]] = field(kw_only=True)
    """Gives the items that a version of any kind knows."""
    rows: pl.DataFrame | None = None
    """What to read in place of `data`: the journal's rows, or a part of the data."""
    notes: list[str] = field(default_factory=list)
    """What was chosen or skipped on the user's behalf. Those of the tables are added to it."""
    orders: OrderLines | None = None
    """The data as order lines, once a kind has asked for them."""
    history: History = field(default_factory=History)
    """What the version keeps of the file, for its retrainings."""
    _opened: list[Table] = field(default_factory=list)

    @cached_property
    def table(self) -> Table:
        if self.rows is None:
            return self.open(self.data, self.reading)
        return self._kept(table_from(self.rows, self.reading, f"the {JOURNAL if self.data == JOURNAL else 'data'}"))

    def open(self, data: str, reading: ReadOptions | None = None) -> Table:
        """A second file, named by a `DataFile` option."""
        return self._kept(open_table(data, reading or ReadOptions()))

    def _kept(self, table: Table) -> Table:
        self._opened.append(without_erased(table, self.database, self.kind.name, self.options))
        return self._opened[-1]

    @cached_property
    def name(self) -> str:
        def column(option: str) -> str:
            given: str = getattr(self.options, option)
            return given if self.data == JOURNAL else self.table.column(option, given)

        return self.kind.model_name(self.given_name, column)

    @cached_property
    def forerunner(self) -> Stored | None:
        """The live version, or else the newest."""
        with self.database.read() as connection:
            known = models.versions(connection, self.name)
        return Stored(self.database, max(known, key=lambda version: version.live)) if known else None

    @property
    def live(self) -> Stored | None:
        """The version that this one would replace."""
        return self.forerunner if self.forerunner and self.forerunner.version.live else None

    def all_notes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([note for table in self._opened for note in table.notes] + self.notes))


@dataclass(frozen=True)
class Trained:
    gate: Gate
    report: Report
    scorer: Saved | None = None
    """All that servers load. It holds no person's id."""
    rows: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    """Frames for later questions. A person's id may stand only in a `customer_id` column, where erasure finds it."""
    tables: Iterable[tuple[SqlTable, pl.DataFrame]] = ()
    """Rows for the ordinary tables that analysts query, without their `version_id`."""
    audiences: Mapping[str, Rule] = field(default_factory=dict)
    """The segments' rules. They are saved, as `<model>-<segment>`, when the version goes live."""
