"""What a command that writes files for Target reports."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from penchant_models.config import Strict
from penchant_models.summary import counted


class Written(Strict):
    files: list[Path]
    rows: int
    attributes: list[str] = Field(default_factory=list)
    notes: list[str]


def left_out(noun: str, ids: Sequence[str], reason: str) -> str:
    return f"Left out {counted(len(ids), noun)} {reason}, such as {ids[0]!r}."
