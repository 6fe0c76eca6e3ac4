"""The base of every settings class, and the callback through which a long fit reports its progress."""

from collections.abc import Callable

from pydantic import BaseModel, ConfigDict

Progress = Callable[[str], None]
"""Called with a few words ("Finding segments") as each step begins."""


def silent(step: str) -> None:
    """The `Progress` of a caller who does not watch."""


class Strict(BaseModel):
    """Immutable, and refuses unknown fields, NaN and infinity. A field's docstring is its help text."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )
