"""Refusals, written for the person who gave the data.

A message that names an option as its remedy does so with an `Option`, as in `f"Try {Option('max_length', 2)}."`.
The text then carries the option itself, also when it is stored in a report or a job, and each interface spells it:
`--max-length 2` in a terminal, “Max length” in the console, `max_length=2` in Python and JSON.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

_OPENS, _CLOSES = "⟨", "⟩"


class Option(NamedTuple):
    """A field of a config or request, and perhaps the value to give it."""

    field: str
    value: str | float | None = None

    def __str__(self) -> str:
        return f"{_OPENS}{self.assignment}{_CLOSES}"

    @property
    def assignment(self) -> str:
        return self.field if self.value is None else f"{self.field}={self.value}"


Spelling: TypeAlias = Callable[[Option], str]


def as_field(option: Option) -> str:
    """An option as Python and JSON name it."""
    return f"`{option.assignment}`"


def worded(text: str, spell: Spelling = as_field) -> str:
    """The text with each of its options spelled for one interface."""
    return "".join(part if isinstance(part, str) else spell(part) for part in _parts(text))


def _parts(text: str) -> Iterator[str | Option]:
    first, *others = text.split(_OPENS)
    yield first
    for piece in others:
        inside, closed, rest = piece.partition(_CLOSES)
        field, _, value = inside.partition("=")
        yield from (Option(field, value or None), rest) if closed and field.isidentifier() else (_OPENS + piece,)


class PenchantError(Exception):
    """A failure that a user can act on. `field` names the option or request field at fault, if one is."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.message, self.field = message, field

    def __str__(self) -> str:
        return worded(self.message)

    @property
    def remedy(self) -> list[Option]:
        """The options that the message proposes."""
        return [part for part in _parts(self.message) if isinstance(part, Option)]


class BadInput(PenchantError, ValueError):
    """The data or an option is wrong, ambiguous or past a stated limit."""


class NoSignal(PenchantError):
    """The data is well formed, but gives no model or audience worth using."""
