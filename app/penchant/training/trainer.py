"""What each kind of model provides. Its methods import what they need, so that a list of kinds is light."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Generic, TypeAlias, TypeVar

from pydantic import BaseModel

from penchant.domain.kinds import Kind
from penchant.training.stored import Stored
from penchant_models.errors import BadInput, NoSignal

if TYPE_CHECKING:
    import polars as pl

    from penchant.training.comparison import Comparison
    from penchant.training.journal import Journalled
    from penchant.training.run import Run, Trained
    from penchant_models.fitted import Fitted

Options = TypeVar("Options", bound=BaseModel)
Exports: TypeAlias = "Mapping[str, Callable[[Stored], Iterable[pl.DataFrame]]]"


class Trainer(ABC, Generic[Options]):
    kind: Kind
    options: type[Options]
    """The settings, from which the command's options and the API's fields are made."""

    @abstractmethod
    def train(self, run: Run[Options]) -> Trained:
        """Reads the data, fits a model, and says whether it is good enough to go live."""

    @abstractmethod
    def load(self, model: Stored) -> Fitted:
        """A stored version as the object that the library's `fit` returns. It needs no database afterwards."""

    @abstractmethod
    def exports(self) -> Exports:
        """The tables that `penchant export` can write, the default first."""

    @abstractmethod
    def outcome(self, model: Stored) -> str:
        """What a version predicts, in a few words. One that predicts something else does not replace it unasked."""

    def items(self, model: Stored) -> Iterable[str]:
        """The items that a version knows. One that lacks most of them does not replace it unasked."""
        return ()

    def size(self, model: Stored) -> int:
        """The rows or orders that a version learned from. With far fewer, it must be shown to be no worse."""
        return 0

    def objections(self, new: Stored, live: Stored) -> Iterable[str]:
        """The kind's own reasons, each a sentence, why the new version should wait for somebody to promote it."""
        return ()

    def compare(self, run: Run[Options], new: Stored, live: Stored) -> Comparison:
        """Measures both versions on the same rows. Raises NoSignal, with the reason, if there are no fit rows."""
        raise NoSignal(f"A {self.kind.name} model cannot be compared with another.")

    def read_journal(self, run: Run[Options]) -> Journalled:
        """Makes a table of the journal, on which the kind is then trained as if on a file."""
        raise BadInput(f"A {self.kind.name} model cannot be trained from the journal.")
