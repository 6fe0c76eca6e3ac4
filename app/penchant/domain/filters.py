"""A rule that tests catalogue items, and may compare them with the item on the page or with the visitor."""

import re
from collections.abc import Callable
from typing import Annotated, Self

from pydantic import Field, StringConstraints, ValidationInfo, field_validator, model_validator

from penchant_models.audiences.rule import (
    COMPARISON_WORDS,
    COMPARISONS,
    MAX_TEXT,
    Clause,
    Condition,
    Level,
    Rule,
    levels_of,
    number_of,
)
from penchant_models.values import fold

MAX_CONDITIONS = 20
TESTED_FIELDS = ("item", "name", "category", "price", "margin", "stock")
"""The fields of an item that a filter can test, beside its attributes."""
OF_PAGE, OF_CART = "viewing.", "cart."

_REFERENCE = re.compile(r"\$[^\W\d].*")


class ItemCondition(Condition):
    """A test of an item's field or attribute."""

    value: int | float | tuple[Level, ...] | Annotated[str, StringConstraints(max_length=MAX_TEXT)]  # type: ignore[assignment]
    """A number or a list; or `$viewing.brand` for that of the page's item, `$cart.brand` for those in the cart, or
    `$route` for the visitor's feature."""

    @field_validator("feature")
    @classmethod
    def _folded(cls, name: str) -> str:
        return fold(name)

    @field_validator("value", mode="before")
    @classmethod
    def _suits_operator(cls, value: object, info: ValidationInfo) -> object:
        alone = value[0] if isinstance(value, list | tuple) and len(value) == 1 else value
        if isinstance(alone, str) and _REFERENCE.fullmatch(alone):
            return fold(alone)
        if isinstance(value, list | tuple) and any(
            str(each).startswith(("$" + OF_PAGE, "$" + OF_CART)) for each in value
        ):
            raise ValueError("a value that begins with $ stands alone. Give it a condition of its own")
        return super()._suits_operator(value, info)

    @property
    def reference(self) -> str | None:
        """The name of the value that it is compared with, if that is not known beforehand."""
        return self.value[1:] if isinstance(self.value, str) else None

    @property
    def is_comparison(self) -> bool:
        return isinstance(self.value, int | float)

    @property
    def listed(self) -> tuple[Level, ...]:
        return (self.value,) if isinstance(self.value, str) else super().listed

    def bound(self, look_up: Callable[[str], object]) -> Condition | None:
        """The condition with its value filled in. None if that is missing, and then it cannot hold."""
        if not (name := self.reference):
            return self
        value = number_of(look_up(name)) if self.op in COMPARISONS else _members(look_up(name))
        return None if value is None else Condition.model_construct(feature=self.feature, op=self.op, value=value)

    def describe(self) -> str:
        if not (name := self.reference):
            return super().describe()
        owners = {OF_PAGE: "the viewed item's", OF_CART: "the cart's"}
        prefix = next(filter(name.startswith, owners), "")
        verb = {**COMPARISON_WORDS, "in": "is", "not_in": "is not"}[self.op]
        owner = owners.get(prefix, "the visitor's")
        return f"{self.feature} {verb} {owner} {name.removeprefix(prefix)}"


def _members(value: object) -> tuple[Level, ...] | None:
    """A flag stays one, so that it stands for any spelling."""
    members = (value,) if isinstance(value, bool) else levels_of(value)
    return None if members is None else tuple(members)


class ItemClause(Clause):
    all: Annotated[tuple[ItemCondition, ...], Field(min_length=1, max_length=MAX_CONDITIONS)]


class ItemFilter(Rule):
    """A rule that an item must match to be offered."""

    any: Annotated[tuple[ItemClause, ...], Field(min_length=1, max_length=MAX_CONDITIONS)]

    @model_validator(mode="after")
    def _is_short(self) -> Self:
        if sum(len(clause.all) for clause in self.any) > MAX_CONDITIONS:
            raise ValueError(f"a filter may have {MAX_CONDITIONS} conditions in all")
        return self

    @property
    def references(self) -> list[str]:
        return [name for clause in self.any for test in clause.all if (name := test.reference)]

    @property
    def item_fields(self) -> list[str]:
        """The fields and attributes that it reads, of the offered item and of the page's."""
        of_page = (name.removeprefix(OF_PAGE) for name in self.references if name.startswith(OF_PAGE))
        return [*self.features, *of_page]

    def bound(self, look_up: Callable[[str], object]) -> list[list[Condition]]:
        """The clauses that can hold, with their values filled in."""
        clauses = ([test.bound(look_up) for test in clause.all] for clause in self.any)
        return [list(filter(None, tests)) for tests in clauses if all(tests)]
