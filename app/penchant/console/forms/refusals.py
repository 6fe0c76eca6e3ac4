"""Words what validation refuses as a form would: by a control's label, in its unit, and without programmers' terms."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from penchant.domain.validation import complaint
from penchant_models.errors import BadInput, Option

_BOUNDS = {"ge": "at least", "gt": "more than", "le": "at most", "lt": "less than"}
_FAULTS = {
    "missing": "must be filled in",
    "string_too_short": "must be filled in",
    "string_too_long": "may have at most {max_length:,} characters",
    "string_pattern_mismatch": "holds a character that it may not",
    "too_short": "needs at least {min_length:,}",
    "too_long": "takes at most {max_length:,}",
    "literal_error": "must be {expected}",
    "bool_parsing": "must be yes or no",
    **dict.fromkeys(("int_parsing", "int_from_float", "int_type", "int_parsing_size"), "must be a whole number"),
    **dict.fromkeys(("float_parsing", "float_type", "finite_number"), "must be a number, such as 12 or 0.5"),
}
_UNQUOTED_FIELD = re.compile(r"'[^']*'|\"[^\"]*\"|⟨[^⟩]*⟩|([a-z]+(?:_[a-z]+)+)")


class Share(float):
    """A share that was typed as a percentage."""


def refusal(problem: Mapping[str, Any], where: str = "", sent: Collection[str] = ()) -> BadInput:
    """Words one of Pydantic's problems. `where` names the part of the form, and `sent` the fields that it has."""
    steps = [step for step in problem["loc"] if isinstance(step, str) and step.isidentifier()]
    field = next((step for step in reversed(steps) if step in sent), steps[-1] if steps else None)
    own_words = _UNQUOTED_FIELD.sub(
        lambda word: str(Option(word[1])) if word[1] in sent else word[0], complaint(problem)
    )
    if fault := _plain_fault(problem):
        text = f"{Option(field) if field else 'this'} {fault}"
    else:
        text = f"{Option(field)}: {own_words}" if field and "⟨" not in own_words else own_words
    message = f"{where}: {text}" if where else text[0].upper() + text[1:]
    return BadInput(f"{message}.", None if where else field)


def _plain_fault(problem: Mapping[str, Any]) -> str:
    limits = problem.get("ctx", {})
    for name in _BOUNDS.keys() & limits.keys():
        is_share, limit = isinstance(problem["input"], Share), limits[name]
        return f"must be {_BOUNDS[name]} " + (f"{limit * 100:.10g}%" if is_share else f"{limit:,}".removesuffix(".0"))
    return _FAULTS.get(problem["type"], "").format(**limits)
