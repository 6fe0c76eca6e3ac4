"""The one audience rule: any of several clauses, each a set of conditions that must all hold.

A rule tests raw values, as a page or a file spells them. Every other evaluator and every export derives from
`Condition.levels`, `Condition.threshold` and the two readers here, `number_of` and `levels_of`.
"""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import Field, ValidationInfo, field_validator

from penchant_models.config import Strict
from penchant_models.values import FLAG_WORDS, as_category, as_number

MAX_CLAUSES = 20
MAX_CONDITIONS = 20
MAX_VALUES = 1000
MAX_TEXT = 500

Operator: TypeAlias = Literal["<", "<=", ">", ">=", "in", "not_in"]
Level: TypeAlias = str | bool | int | float

COMPARISONS: Mapping[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
COMPARISON_WORDS = {"<": "is under", "<=": "is at most", ">": "is over", ">=": "is at least"}
COLLECTIONS = (list, tuple, set, frozenset)


def number_of(value: object) -> float | None:
    """The number that a threshold is compared with; None for a missing or wrongly typed value."""
    try:
        return as_number(value)
    except ValueError:
        return None


def levels_of(value: object) -> Sequence[str] | None:
    """The levels that a list is searched for: one, or a collection's members. None if missing or wrongly typed."""
    if isinstance(value, COLLECTIONS):
        return [level for member in value if (level := as_category(member)) is not None]
    level = None if isinstance(value, dict) else as_category(value)
    return None if level is None else (level,)


class Condition(Strict):
    """A test of one feature. A missing or wrongly typed value fails it, whatever the operator."""

    feature: Annotated[str, Field(min_length=1, max_length=MAX_TEXT)]
    """The feature's name, as pages send it."""
    op: Operator
    value: int | float | tuple[Level, ...]
    """A number for a comparison, or a list, in which true and false stand for any spelling of a flag."""

    @field_validator("value", mode="before")
    @classmethod
    def _suits_operator(cls, value: object, info: ValidationInfo) -> object:
        op = info.data.get("op")
        if op in COMPARISONS:
            if isinstance(value, str | bool) or number_of(value) is None:
                raise ValueError(f"{op} needs a number, not {value!r:.60}")
        elif op is not None:
            _check_list(op, value)
        return value

    @property
    def is_comparison(self) -> bool:
        return not isinstance(self.value, tuple)

    @property
    def threshold(self) -> float:
        """The number in a comparison."""
        assert not isinstance(self.value, tuple)
        return float(self.value)

    @property
    def listed(self) -> tuple[Level, ...]:
        """The list as it was written; empty for a comparison."""
        return self.value if isinstance(self.value, tuple) else ()

    @cached_property
    def levels(self) -> frozenset[str]:
        """The list in the form that `as_category` gives."""
        return frozenset(level for member in self.listed for level in _spellings(member))

    @property
    def whole_levels(self) -> list[str]:
        """The levels that are whole numbers, and so may also be spelled with a point and zeros."""
        return [level for level in sorted(self.levels) if as_category(f"{level}.0") == level]

    @property
    def flag_words(self) -> list[str]:
        """The words that pass a comparison by standing for 1 or 0."""
        return [word for word in FLAG_WORDS if self.holds(word)]

    def holds(self, value: object) -> bool:
        """A collection, such as the cart, is `in` if any member is, and `not_in` if none is."""
        if self.is_comparison:
            number = number_of(value)
            return number is not None and COMPARISONS[self.op](number, self.threshold)
        levels = levels_of(value)
        return levels is not None and self.levels.isdisjoint(levels) == (self.op == "not_in")

    def describe(self) -> str:
        if self.is_comparison:
            return f"{self.feature} {COMPARISON_WORDS[self.op]} {spell(self.threshold)}"
        *others, last = map(spell, self.listed)
        if self.op == "in":
            return f"{self.feature} is {', '.join(others)} or {last}" if others else f"{self.feature} is {last}"
        return f"{self.feature} is none of {', '.join(others)}, {last}" if others else f"{self.feature} is not {last}"


class Clause(Strict):
    """Conditions that must all hold."""

    all: Annotated[tuple[Condition, ...], Field(min_length=1, max_length=MAX_CONDITIONS)]

    def by_feature(self) -> dict[str, list[Condition]]:
        return {test.feature: [other for other in self.all if other.feature == test.feature] for test in self.all}

    def phrases(self) -> list[str]:
        """The conditions in plain words, with the two ends of a range as one."""
        phrases = []
        for feature, tests in self.by_feature().items():
            between = spell_range(tests)
            phrases += [f"{feature} is {between}"] if between else [test.describe() for test in tests]
        return phrases

    def describe(self) -> str:
        return " and ".join(self.phrases())


class Rule(Strict):
    """A readable rule, which matches a visitor for whom any clause holds."""

    any: Annotated[tuple[Clause, ...], Field(min_length=1, max_length=MAX_CLAUSES)]

    @classmethod
    def of(cls, *clauses: Iterable[Condition]) -> Self:
        return cls(any=tuple(Clause(all=tuple(conditions)) for conditions in clauses))

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return tuple(condition for clause in self.any for condition in clause.all)

    @property
    def features(self) -> tuple[str, ...]:
        """The features tested, each once, in order of appearance."""
        return tuple(dict.fromkeys(condition.feature for condition in self.conditions))

    def renamed(self, names: Mapping[str, str]) -> Self:
        """The same rule, with each feature that is in `names` under the name that it has there."""

        def moved(test: Condition) -> Condition:
            return test.model_copy(update={"feature": names.get(test.feature, test.feature)})

        return self.of(*(map(moved, clause.all) for clause in self.any))

    def matches(self, values: Mapping[str, object]) -> bool:
        return any(all(test.holds(values.get(test.feature)) for test in clause.all) for clause in self.any)

    def describe(self) -> str:
        """The rule in plain words."""
        return "; or ".join(clause.describe() for clause in self.any)


def _check_list(op: str, value: object) -> None:
    if not isinstance(value, list | tuple) or not value:
        raise ValueError(f"{op} needs a list of one or more values, not {value!r:.60}")
    if len(value) > MAX_VALUES:
        raise ValueError(f"a list may hold {MAX_VALUES:,} values, not {len(value):,}")
    for member in value:
        if not isinstance(member, str | int | float) or as_category(member) is None:
            raise ValueError(f"{member!r:.60} cannot be listed: a missing value fails every condition")
        if len(str(member)) > MAX_TEXT:
            raise ValueError(f"a listed value may be {MAX_TEXT} characters long, not {len(str(member)):,}")


def _spellings(member: Level) -> Sequence[str]:
    if isinstance(member, bool):
        return [str(int(member)), *(word for word, flag in FLAG_WORDS.items() if flag is member)]
    return levels_of(member) or ()


def spell(member: Level) -> str:
    """A value as people read it."""
    if isinstance(member, bool):
        return "yes" if member else "no"
    if isinstance(member, float) and 1e-9 < abs(member) < 1e-4:
        return f"{Decimal(f'{member:.15g}'):f}"
    return f"{member:,.15g}" if isinstance(member, float) else str(member)


def spell_range(tests: Sequence[Condition]) -> str | None:
    """Words such as "4 to 6" for the two ends of a range; None for any other tests."""
    ends = {test.op: spell(test.threshold) for test in tests if test.is_comparison}
    if len(tests) != 2 or ">=" not in ends:
        return None
    if "<=" in ends:
        return ends[">="] if ends[">="] == ends["<="] else f"{ends['>=']} to {ends['<=']}"
    return f"{ends['>=']} to under {ends['<']}" if "<" in ends else None
