"""What the report of every kind of model can do."""

from abc import abstractmethod
from collections.abc import Iterable

from pydantic import JsonValue

from penchant_models.config import Strict
from penchant_models.summary import Bars, Block, Figure, Note


class Report(Strict):
    """What a fit found. It holds aggregates only, and no person's id. It prints as its summary."""

    @abstractmethod
    def headline(self) -> dict[str, JsonValue]:
        """The report's main figures, for programs."""

    @abstractmethod
    def summarise(self) -> Iterable[Block]:
        """The report in words and tables, for people."""

    @abstractmethod
    def in_a_line(self) -> str:
        """The main result in a few words, for a list of models."""

    def main_figure(self) -> Figure | None:
        """The held-out figure by which two fits are compared, if there is one."""
        return None

    def warnings(self) -> tuple[str, ...]:
        """What somebody should check before relying on the model."""
        return tuple(block.text for block in self.summarise() if isinstance(block, Note) and block.tone == "warning")

    def bars(self) -> Bars | None:
        """The chart that a notebook draws above the summary, if there is one."""
        return None

    def remarks(self) -> tuple[str, ...]:
        """What the fit made of the data, such as rows that it skipped. The service shows these as a job's notes."""
        return ()

    def _with_remarks(self) -> list[Block]:
        return [*self.summarise(), *map(Note, self.remarks())]

    def __repr__(self) -> str:
        from penchant_models.notebook import as_text

        return as_text(self._with_remarks())

    __str__ = __repr__

    def _repr_html_(self) -> str:
        from penchant_models.notebook import as_html

        return as_html(self.in_a_line(), self.bars(), self._with_remarks())
