"""What a single value means, however it was spelled. Training, serving and audience rules all ask here.

Each function returns None for a missing value and raises ValueError for a value of the wrong type. Batches apply
these same functions to a column's distinct values.
"""

import re
from datetime import date, datetime
from decimal import Decimal
from numbers import Real
from typing import TypeAlias
from unicodedata import normalize

Value: TypeAlias = str | float | int | bool | None

MISSING_WORDS = frozenset({"", "null", "nan", "n/a", "#n/a", "\\n"})
# "NA" is also Namibia and "none" a meal, so these mean missing only where a number, flag or date is expected.
MISSING_NUMBER_WORDS = MISSING_WORDS | {"na", "none", "-"}
NO_BREAK_SPACE = "\xa0"
FLAG_WORDS = {"true": True, "yes": True, "y": True, "t": True, "false": False, "no": False, "n": False, "f": False}

_DECIMAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII)
_WHOLE_WITH_ZEROS = re.compile(r"(-?\d+)\.0+", re.ASCII)
_SAVED_AS_NUMBER = re.compile(r"([+-]?\d+)(?:\.0+|,00?)|\d(?:\.\d+)?e\+(?:0\d|1[0-4])", re.ASCII)
UNUSUAL_ID = r"^$|^[\x00- =]|[\x00- ]$|[^\x00-\x7f]|[.,]0+$|e\+\d\d$"
"""Text in which this pattern is not found is left alone by `as_id`."""


def tidy(text: str) -> str:
    """Text without outer or no-break spaces, and with each accent joined to its letter, as browsers send it."""
    return text.strip() if text.isascii() else normalize("NFC", text.strip().replace(NO_BREAK_SPACE, " "))


def fold(text: str) -> str:
    """The form in which categories, item ids and column names are compared."""
    return text.strip().lower() if text.isascii() else tidy(text).lower()


def as_id(text: str) -> str:
    """The one spelling of an id, which is empty if the id is blank.

    Case and leading zeros count. What a program did on the way does not: 17850.0, 1e+05 and a spreadsheet's ="00123"
    are 17850, 100000 and 00123.
    """
    if text.isascii() and text.isalnum():
        return text
    text = tidy(text)
    while text.startswith('="') and text[2:].endswith('"'):
        text = text[2:-1].strip()
    if number := _SAVED_AS_NUMBER.fullmatch(text):
        return number[1] or (str(int(float(text))) if float(text).is_integer() else text)
    return text


def item_key(text: str) -> str:
    """Two items are the same if this is. For what `as_id` has already spelled, it equals `fold`."""
    return as_id(text).lower()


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
    """Reads a number as `as_quantity` does, and a flag in any spelling as 1 or 0."""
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
