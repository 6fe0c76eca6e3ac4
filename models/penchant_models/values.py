"""What a single value means, however it was spelled. Training, serving and audience rules all ask here.

Each function returns None for a missing value and raises ValueError for a value of the wrong type. Batches apply
these same functions to a column's distinct values.
"""

import re
from datetime import date, datetime
from decimal import Decimal
from numbers import Real
from typing import TypeAlias

Value: TypeAlias = str | float | int | bool | None

MISSING_WORDS = frozenset({"", "null", "nan", "n/a", "#n/a", "\\n"})
# "NA" is also Namibia and "none" a meal, so these mean missing only where a number, flag or date is expected.
MISSING_NUMBER_WORDS = MISSING_WORDS | {"na", "none", "-"}
NO_BREAK_SPACE = "\xa0"
FLAG_WORDS = {"true": True, "yes": True, "y": True, "t": True, "false": False, "no": False, "n": False, "f": False}

_DECIMAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII)
_WHOLE_WITH_ZEROS = re.compile(r"(-?\d+)\.0+", re.ASCII)


def fold(text: str) -> str:
    """The form in which categories, item ids and column names are compared."""
    return text.strip().lower().replace(NO_BREAK_SPACE, " ")


def as_quantity(value: object) -> float | None:
    """A finite number, or text that spells one."""
    if (type(value) is float or type(value) is int) and -1e308 < value < 1e308:
        return float(value)
    if isinstance(value, str):
        text = fold(value)
        if _DECIMAL.fullmatch(text):
            return as_quantity(float(text))
        if text in MISSING_NUMBER_WORDS:
            return None
    elif value is None or value != value:
        return None
    elif type(value) not in (bool, int, float) and isinstance(value, Real | Decimal):
        return as_quantity(float(value))
    raise ValueError(f"{value!r} is not a number")


def as_number(value: object) -> float | None:
    """As `as_quantity`, and a flag in any spelling is 1 or 0."""
    if isinstance(value, (int, float)) and -1e308 < value < 1e308:
        return float(value)
    if isinstance(value, str) and (text := fold(value)) in FLAG_WORDS:
        return float(FLAG_WORDS[text])
    return as_quantity(value)


def as_category(value: object) -> str | None:
    """A level without case or outer spaces. `2`, `2.0` and `"2.0"` are one level."""
    text = fold(str(value))
    if value is None or text in MISSING_WORDS:
        return None
    whole = _WHOLE_WITH_ZEROS.fullmatch(text) if text[-1] == "0" else None
    return whole[1] if whole else text


def as_day(value: object) -> int | None:
    """The ordinal of a calendar day, from a date or ISO 8601 text. Other spellings are ambiguous in a lone value."""
    if isinstance(value, date):
        return value.toordinal()
    if value is None or (isinstance(value, str) and fold(value) in MISSING_NUMBER_WORDS):
        return None
    try:
        return datetime.fromisoformat(str(value).strip()).toordinal()
    except ValueError:
        raise ValueError(f"{value!r} is not a date like 2027-01-31") from None
