"""Whom an export or an erasure is about, and what each gives back."""

from datetime import datetime
from typing import Any, Literal, TypeAlias
from unicodedata import normalize

from pydantic import Field

from penchant_models.config import Strict
from penchant_models.errors import BadInput
from penchant_models.values import as_id

IdKind: TypeAlias = Literal["customer", "visitor", "session"]
ID_COLUMNS: dict[IdKind, str] = {"customer": "customer_id", "visitor": "visitor_id", "session": "session_id"}
"""In a table of the database, a person's id may stand only in a row that has it in one of these columns."""

UNMISTAKABLE_LENGTH = 16
"""Visitor 42 need not be customer 42. But an id this long means the same person in whichever column it stands."""

HotKeys: TypeAlias = dict[str, str | None]
"""Keys of the hot store. One that comes with a customer is left alone if another customer owns its record."""


def checked_id(text: str) -> str:
    person_id = as_id(text)
    if not person_id or any(letter < " " or "\ud800" <= letter <= "\udfff" for letter in person_id):
        raise BadInput("An id is text that is not blank and has no control characters.", "id")
    return person_id


def former_spellings(person_id: str) -> set[str]:
    """What the first release, which kept a request's ids as they came, may have journalled or erased for this id."""
    return {f"{person_id}.0" if person_id.isdecimal() else normalize("NFD", person_id)} - {person_id}


class Dossier(Strict):
    """Everything that is held on one customer or visitor."""

    kind: IdKind
    id: str
    erased_at: datetime | None
    """When they were last erased, if ever."""
    rows: dict[str, list[dict[str, Any]]]
    """The rows of each table. Those that are kept with model versions are under `model_rows`."""
    hot_state: dict[str, dict[str, Any]]
    """Their live sessions, profile and offer counts, by key."""
    hot_keys: HotKeys = Field(default_factory=dict, exclude=True)


class Erased(Strict):
    """What an erasure removed. It names nobody."""

    rows: dict[str, int]
    """The number of rows of each table. Those that were kept with model versions are under `model_rows`."""
    sessions: int
    visitors: int
    """The devices that were theirs alone."""
    shared_devices: int
    """The devices on which other customers' rows were left."""
    uploads: int
