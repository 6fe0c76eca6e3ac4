"""Conditions on a table's rows, as a user writes them: `country = France and price >= 10`."""

import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal, Self

import polars as pl

from penchant.tables.conversion import Conversion
from penchant.tables.source import Batch, Notes
from penchant.tables.values.dates import parse_dates
from penchant.tables.values.numbers import parse_numbers
from penchant.tables.values.text import as_text, by_distinct, parse_ids
from penchant_models.errors import BadInput, Option
from penchant_models.values import FLAG_WORDS, item_key

_QUOTED = r"""(?<!\w)(?:'(?:[^']|'')*+'|"[^"]*+"|`[^`]*+`)"""
_CONDITION = re.compile(
    rf"""(?P<column>{_QUOTED}|[^=<>!]+?)\s*
    (?: (?P<sign>[=!<>]=|<>|[=<>]) \s* (?P<value>{_QUOTED}|[^=<>!]*)
      | \s (?P<not_in>not\s+)? in \s* [(\[] (?P<values>.*) [)\]]
      | \s is \s+ (?P<not_empty>not\s+)? (?:empty|null) )""",
    re.IGNORECASE | re.VERBOSE,
)
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_FLAGS = {word: str(int(flag)) for word, flag in FLAG_WORDS.items()}


@dataclass(frozen=True)
class Condition:
    column: str
    sign: str
    """`=`, `!=`, or one of `_ORDERINGS`."""
    values: tuple[str, ...]
    """Any of them will do. An empty one stands for a blank cell."""

    @property
    def compared_as(self) -> Literal["number", "date"] | None:
        """The type that the column needs, if the condition is one of order."""
        if self.sign not in _ORDERINGS:
            return None
        return "date" if self._bound.dtype.is_temporal() else "number"

    @property
    def _bound(self) -> pl.Series:
        text = pl.Series(self.values)
        if (number := parse_numbers(text, "point")).count():
            return number
        if re.match(r"\d{4}-", self.values[0]) and (date := parse_dates(text, "ymd")).count():
            return date if ":" in self.values[0] else date.dt.date()
        raise BadInput(f"{self.sign} compares with a number or a date such as 2027-01-31, not {text[0]!r}.", "where")

    def holds(self, batch: Batch, conversions: Mapping[str, Conversion]) -> pl.Series:
        if self.sign in _ORDERINGS:
            values, bound = conversions[self.column](batch.cells(self.column)), self._bound
            meets: pl.Series = _ORDERINGS[self.sign](values.cast(bound.dtype), bound[0])
            return meets.fill_null(False)
        wanted = _comparable(pl.Series(self.values)).fill_null("")
        found = by_distinct(as_text(batch.frame[self.column]), _comparable).fill_null("").is_in(wanted.implode())
        return found if self.sign == "=" else ~found


@dataclass(frozen=True)
class Filter:
    """Keeps the rows that meet all the conditions of any one alternative."""

    alternatives: tuple[tuple[Condition, ...], ...]
    conversions: Mapping[str, Conversion]
    """The conversions of the columns that are compared as numbers or dates."""

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = (_split(part, r"\s+and\s+") for part in _split(text, r"\s+or\s+"))
        return cls(tuple(tuple(map(_condition, part)) for part in parts), {})

    @property
    def conditions(self) -> list[Condition]:
        return [condition for alternative in self.alternatives for condition in alternative]

    @property
    def reads(self) -> list[str]:
        return [condition.column for condition in self.conditions]

    def with_columns(self, named: Callable[[str], str]) -> Self:
        """Gives the same condition with the real name of each column."""
        renamed = (tuple(replace(one, column=named(one.column)) for one in each) for each in self.alternatives)
        return replace(self, alternatives=tuple(renamed))

    def holds(self, batch: Batch) -> pl.Series:
        met = ([condition.holds(batch, self.conversions) for condition in each] for each in self.alternatives)
        return reduce(operator.or_, (reduce(operator.and_, each) for each in met))

    def __call__(self, batches: Iterator[Batch], notes: Notes) -> Iterator[Batch]:
        return (Batch(batch.frame.filter(self.holds(batch)), batch.place) for batch in batches)


def _comparable(text: pl.Series) -> pl.Series:
    """Text in a form in which FR and fr, 5.50 and 5.5, or yes and 1 are equal."""
    plain = parse_ids(text, ()).str.to_lowercase().replace(_FLAGS)
    return plain.str.replace(r"^(-?\d+\.\d*[1-9])0+$", "${1}")


def names_value(filters: list[Filter], column: str) -> set[str]:
    """The values that the filters ask for by name in this column, in lower case."""
    asked = (one for each in filters for one in each.conditions if one.column == column and one.sign == "=")
    return {item_key(value) for condition in asked for value in condition.values}


def _split(text: str, separator: str) -> list[str]:
    """The pieces between the separators that stand outside quotes."""
    masked = re.sub(_QUOTED, lambda quoted: "_" * len(quoted[0]), text)
    edges = [0, *(at for found in re.finditer(separator, masked, re.IGNORECASE) for at in found.span()), len(text)]
    return [text[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True)]


def _condition(text: str) -> Condition:
    found = _CONDITION.fullmatch(text)
    if found is None:
        raise BadInput(
            f"{text!r} is not a condition. {Option('where')} takes ones such as country=France, price>=10, "
            "status in (paid, sent) or email is not empty, joined by 'and' or 'or'. Put quotes around a name or "
            "value that holds one of these words or signs.",
            "where",
        )
    column = _unquoted(found["column"])
    if sign := found["sign"]:
        return Condition(column, {"==": "=", "<>": "!="}.get(sign, sign), (_unquoted(found["value"]),))
    values = tuple(map(_unquoted, _split(found["values"] or "", ",")))
    return Condition(column, "!=" if found["not_in"] or found["not_empty"] else "=", values)


def _unquoted(text: str) -> str:
    return text[1:-1].replace("''", "'") if re.fullmatch(_QUOTED, text) else text
