"""What the folder of each kind provides. Every piece is imported only when it is asked for.

It needs the modules `options`, `train`, `summary` and `export`. With `journal` the kind can also be trained from the
journal, and with `contest` a version can replace the live one unattended.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, JsonValue

from penchant.domain.summary import Block
from penchant_models.errors import BadInput

if TYPE_CHECKING:
    import polars as pl

    from penchant.training.contest import Contest
    from penchant.training.journal import Journalled
    from penchant.training.run import Run, Trained
    from penchant.training.stored import Stored


@dataclass(frozen=True)
class Folder:
    kind: str

    def _load(self, piece: str) -> Any:
        return resolve_name(f"penchant.training.{self.kind}.{piece}")

    def _require(self, module: str, ability: str) -> None:
        if find_spec(f"penchant.training.{self.kind}.{module}") is None:
            raise BadInput(f"A {self.kind} model cannot {ability}.")

    @property
    def options(self) -> type[BaseModel]:
        """The settings, from which the command's options and the API's fields are made."""
        options: type[BaseModel] = self._load("options:Options")
        return options

    @property
    def report(self) -> type[BaseModel]:
        report: type[BaseModel] = self._load("summary:Report")
        return report

    @property
    def exports(self) -> "Mapping[str, Callable[[Stored], Iterable[pl.DataFrame]]]":
        """The tables that `penchant export` can write, the default first."""
        return dict(self._load("export:EXPORTS"))

    def train(self, run: "Run[Any]") -> "Trained":
        trained: Trained = self._load("train:train")(run)
        return trained

    def read_journal(self, run: "Run[Any]") -> "Journalled":
        self._require("journal", "be trained from the journal")
        journalled: Journalled = self._load("journal:read")(run)
        return journalled

    def contest(self, run: "Run[Any]", trained: "Trained", live: "Stored") -> "Contest":
        """The new version against the live one, on rows that neither has seen."""
        self._require("contest", "be compared with another")
        contest: Contest = self._load("contest:contest")(run, trained, live)
        return contest

    def headline(self, report: BaseModel) -> dict[str, JsonValue]:
        """The report's main figures, for programs."""
        return dict(self._load("summary:headline")(report))

    def summarise(self, report: BaseModel) -> list[Block]:
        """The report, for people."""
        return list(self._load("summary:summarise")(report))
