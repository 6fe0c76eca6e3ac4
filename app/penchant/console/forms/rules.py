"""An audience's rule as the fields of a form, and back."""

import csv
import io
from collections.abc import Iterable

from pydantic import ValidationError

from penchant.domain.validation import complaint
from penchant_models.audiences.rule import COMPARISON_WORDS, Condition, Level, Rule, number_of
from penchant_models.errors import BadInput

OPERATORS = {**COMPARISON_WORDS, "in": "is one of", "not_in": "is none of"}
_FLAGS = {"true": True, "false": False}


def value_text(condition: Condition) -> str:
    """A number, or a list with commas between. As in a CSV file, a value that holds a comma is quoted."""
    if condition.is_comparison:
        return str(condition.value)
    return ", ".join(map(_member_text, condition.listed))


def read_rule(fields: Iterable[tuple[str, str]]) -> Rule:
    """The fields come in the page's order: `clause` begins a clause, and `feature`, `op`, `value` are a condition."""
    clauses, row = list[list[Condition]]([[]]), dict[str, str]()
    for name, text in fields:
        row[name] = text
        if name == "clause":
            clauses.append([])
        elif name == "value":
            clauses[-1].append(condition_of(row.get("feature", ""), row.get("op", ""), row["value"].strip()))
    if not any(clauses):
        raise BadInput("A rule needs at least one condition. Add one, or choose a reach to find a rule.")
    return Rule.of(*filter(None, clauses))


def _member_text(member: Level) -> str:
    text = str(member).lower() if isinstance(member, bool) else str(member)
    return '"' + text.replace('"', '""') + '"' if set(text) & set(',"\r\n') else text


def condition_of(feature: str, op: str, text: str, shape: type[Condition] = Condition) -> Condition:
    if not text:
        raise BadInput(f"Give a value for {feature}.")
    value = (
        _number(feature, op, text)
        if op in COMPARISON_WORDS and (shape is Condition or text[0] != "$")
        else _members(text)
    )
    try:
        return shape.model_validate({"feature": feature, "op": op, "value": value})
    except ValidationError as error:
        raise BadInput(f"{feature}: {complaint(error.errors()[0])}.") from None


def _number(feature: str, op: str, text: str) -> float:
    if (number := number_of(text)) is None:
        raise BadInput(f"“{feature} {OPERATORS[op]}” needs a number such as 12 or 0.5, not “{text[:60]}”.")
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _members(text: str) -> list[Level]:
    try:
        cells = [cell.strip() for row in csv.reader(io.StringIO(text), skipinitialspace=True) for cell in row]
    except csv.Error as error:
        raise BadInput(f"A list of values could not be read: {error}.") from None
    return [_FLAGS.get(cell, cell) for cell in cells if cell]
