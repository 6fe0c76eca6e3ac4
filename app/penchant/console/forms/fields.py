"""Reads what a form sent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import Depends, Request
from pydantic import BaseModel, ValidationError

from penchant.console.forms.refusals import Share, refusal
from penchant_models.errors import BadInput, Option

Shape = TypeVar("Shape", bound=BaseModel)
MAX_FIELDS = 50_000
PART = "part"
"""The hidden field that opens each repeated part of a form, such as an experience or an arm."""


@dataclass(frozen=True)
class Fields:
    """In the order of the page, so that parts can be added, moved and removed without being numbered."""

    pairs: Sequence[tuple[str, str]]

    def raw(self, name: str) -> list[str]:
        return [value for key, value in self.pairs if key == name]

    def many(self, name: str) -> list[str]:
        return [value.strip() for value in self.raw(name) if value.strip()]

    def one(self, name: str) -> str | None:
        return next(iter(self.many(name)), None)

    def given(self, *names: str) -> dict[str, object]:
        """The named fields that were filled in. The rest keep their defaults."""
        return {name: value for name in names if (value := self.one(name))}

    def shares(self, *names: str) -> dict[str, object]:
        """The named fields that were filled in, turned from percentages into shares."""
        return {name: _share(name, value) for name in names if (value := self.one(name))}

    def parts(self) -> list["Fields"]:
        starts = [place for place, (key, _) in enumerate(self.pairs) if key == PART]
        return [Fields(self.pairs[start:end]) for start, end in zip(starts, [*starts[1:], None], strict=False)]


def _share(name: str, percentage: str) -> Share:
    try:
        return Share(round(float(percentage) / 100, 12))
    except ValueError:
        raise BadInput(f"{Option(name)}: {percentage!r} is not a number.", name) from None


def checked(shape: type[Shape], values: Mapping[str, object], where: str = "") -> Shape:
    """`where` names the part of the form, if it has several."""
    try:
        return shape.model_validate(values)
    except ValidationError as error:
        raise refusal(error.errors()[0], where, {*shape.model_fields, *_names_in(values)}) from None


def _names_in(values: Mapping[str, object]) -> list[str]:
    return [*values, *(name for inner in values.values() if isinstance(inner, dict) for name in _names_in(inner))]


async def sent_fields(request: Request) -> Fields:
    form = await request.form(max_files=0, max_fields=MAX_FIELDS)
    return Fields([(name, str(value)) for name, value in form.multi_items()])


Sent = Annotated[Fields, Depends(sent_fields)]
