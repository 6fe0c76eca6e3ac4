"""A stored version, read part by part."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from pydantic import JsonValue
from sqlalchemy import Select

from penchant.domain.errors import NotFound
from penchant.domain.kinds import KINDS, Kind, ReportT, ScorerT
from penchant.domain.versions import Version
from penchant.storage import models, segments
from penchant.storage.database import Database
from penchant_models.audiences.rule import Rule
from penchant_models.config import Strict
from penchant_models.errors import BadInput
from penchant_models.propensity.report import PropensityReport
from penchant_models.report import Report
from penchant_models.saved import Saved

if TYPE_CHECKING:
    import polars as pl

_R = TypeVar("_R", bound=Report)
_S = TypeVar("_S")


class Origin(Strict):
    """How a version was made, and the audiences that it brings."""

    options: dict[str, JsonValue]
    notes: tuple[str, ...]
    audiences: dict[str, Rule]
    currency: str | None = None
    """The currency of the amounts in its history, if the file named one."""
    source: str | None = None
    """What it learned from, in a word or a file's name. The first release did not record it."""


@dataclass
class Stored(Generic[ReportT, ScorerT]):
    database: Database
    version: Version

    @property
    def kind(self) -> Kind[ReportT, ScorerT]:
        return cast("Kind[ReportT, ScorerT]", KINDS[self.version.kind])

    def of(self, kind: Kind[_R, _S]) -> "Stored[_R, _S]":
        """This version, with the report and scorer typed as that kind's. A model of another kind is refused."""
        if kind is not self.kind:
            name, actual = self.version.name, self.version.kind
            raise BadInput(f"This needs a {kind.name} model, and {name!r} is a {actual} model.", "model")
        return cast("Stored[_R, _S]", self)

    def file(self, part: str) -> bytes:
        with self.database.read() as connection:
            data = models.read_part(connection, self.version, part)
        if data is None:
            raise NotFound(f"{self.version.title} has no {part}.")
        return data

    @cached_property
    def origin(self) -> Origin:
        return Origin.model_validate_json(self.file("origin"))

    @cached_property
    def report(self) -> ReportT:
        report = self.kind.report().model_validate_json(self.file("report"))
        if not isinstance(report, PropensityReport):
            return report
        with self.database.read() as connection:
            return report.retitled(segments.given_titles(connection, self.version.name))

    @cached_property
    def scorer(self) -> ScorerT:
        return self.kind.load_scorer(Saved.from_bytes(self.file("scorer")))

    def rows(self, name: str, columns: Sequence[str] | None = None) -> "pl.DataFrame":
        import polars as pl

        return pl.read_parquet(io.BytesIO(self.file(f"rows/{name}")), columns=list(columns) if columns else None)

    def select(self, query: Select[Any]) -> "Iterator[pl.DataFrame]":
        from penchant.storage.frames import select_frames

        return select_frames(self.database, query)
