"""A result in words and tables, written once and shown by the terminal, the console and reports alike."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

from pydantic import JsonValue

from penchant_models.config import Strict

if TYPE_CHECKING:
    from penchant_models.estimates import Estimate

_FIGURE = re.compile(r"([-+−–<>≥≤×∞±%.,()\s\de]|to|points|pts)*")


@dataclass(frozen=True, slots=True)
class Note:
    text: str
    tone: Literal["plain", "good", "warning", "quiet"] = "plain"


@dataclass(frozen=True, slots=True)
class Facts:
    title: str
    facts: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class Grid:
    """Cells are text, already formatted. A column of figures is aligned to the right."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]

    def holds_figures(self, column: int) -> bool:
        return all(_FIGURE.fullmatch(row[column]) for row in self.rows)


Block: TypeAlias = Note | Facts | Grid


@dataclass(frozen=True, slots=True)
class Figure:
    """A measure of a model's quality, of which more is better."""

    name: str
    estimate: "Estimate"
    of_guessing: float = 0.0
    """What a model that knows nothing would reach."""


@dataclass(frozen=True, slots=True)
class Bars:
    """A bar chart: each bar's label and length, and the format of the lengths."""

    title: str
    values: Sequence[tuple[str, float]]
    spec: str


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

    def __repr__(self) -> str:
        from penchant_models.notebook import as_text

        return as_text(self)

    __str__ = __repr__

    def _repr_html_(self) -> str:
        from penchant_models.notebook import as_html

        return as_html(self)


def shown(value: float | None, spec: str = ",.0f") -> str:
    """A figure, or a dash where there is none."""
    return "–" if value is None else format(value, spec)


def with_interval(value: float | None, low: float | None, high: float | None, spec: str = ".3f") -> str:
    """`0.500 (0.400 to 0.600)`, or as much of that as is known."""
    if value is None or low is None or high is None:
        return shown(value, spec)
    return f"{value:{spec}} ({low:{spec}} to {high:{spec}})"


def estimated(figure: "Estimate | None", spec: str = ".3f") -> str:
    return with_interval(figure.value, figure.low, figure.high, spec) if figure else shown(None)


def counted(number: int, noun: str, plural: str = "") -> str:
    """`1 row`, `2,000 rows`"""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
