"""The titles that people give to a model's segments."""

import unicodedata
from typing import Annotated

from pydantic import AfterValidator, Field

from penchant_models.config import Strict
from penchant_models.segments.titles import MAX_LENGTH


def _one_line(text: str) -> str:
    line = " ".join(text.split())
    if any(unicodedata.category(sign) in ("Cc", "Cs") for sign in line):
        raise ValueError("a title cannot hold control characters")
    return line


class Retitling(Strict):
    title: Annotated[str, Field(max_length=MAX_LENGTH), AfterValidator(_one_line)]
    """What people should call the segment. An empty title brings back the one made from its rule."""


class Titles(Strict):
    by_segment: dict[str, str] = Field(default_factory=dict)
