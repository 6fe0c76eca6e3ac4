"""Stamps, by which a change says what it was made from, so that one made from an old copy is refused."""

from collections.abc import Sequence
from hashlib import sha256
from typing import TypeAlias

from pydantic import BaseModel
from pydantic_core import to_json

Stamped: TypeAlias = BaseModel | Sequence[BaseModel | int | None] | None
"""Something that can be changed, as it stands. None is one that does not exist."""


def stamp_of(subject: Stamped) -> str:
    return sha256(to_json(subject)).hexdigest()[:32]


NOTHING = stamp_of(None)
