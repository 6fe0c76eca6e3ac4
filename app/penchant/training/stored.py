"""A stored version, read part by part."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic import JsonValue
from sqlalchemy import Select

from penchant.domain.errors import NotFound
from penchant.domain.kinds import KINDS
from penchant.domain.versions import Version
from penchant.storage import models
from penchant.storage.database import Database
from penchant.training.kinds import Folder
from penchant_models.audiences.rule import Rule
from penchant_models.config import Strict

if TYPE_CHECKING:
    import polars as pl


class Origin(Strict):
    """How a version was made, and the audiences that it brings."""

    options: dict[str, JsonValue]
    notes: tuple[str, ...]
    audiences: dict[str, Rule]


@dataclass
class Stored:
    database: Database
    version: Version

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
    def report(self) -> Any:
        """An instance of the kind's own report class."""
        return Folder(self.version.kind).report.model_validate_json(self.file("report"))

    @cached_property
    def scorer(self) -> Any:
        """An instance of the kind's own scorer class."""
        with self.database.read() as connection:
            saved = models.read_scorer(connection, self.version)
        return saved and KINDS[self.version.kind].load_scorer(saved)

    def rows(self, name: str, columns: Sequence[str] | None = None) -> "pl.DataFrame":
        import polars as pl

        return pl.read_parquet(io.BytesIO(self.file(f"rows/{name}")), columns=list(columns) if columns else None)

    def select(self, query: Select[Any]) -> "Iterator[pl.DataFrame]":
        from penchant.storage.frames import select_frames

        return select_frames(self.database, query)
