"""A result in words and tables, written once and shown by the terminal, the console and reports alike."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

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
