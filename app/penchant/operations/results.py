"""What came of the decisions: displays, clicks, conversions and revenue."""

from datetime import timedelta

from pydantic import Field

from penchant.domain.names import Name
from penchant.operations.installation import Installation
from penchant.storage.results import By, tally
from penchant_models.config import Strict


class Question(Strict):
    by: By = "experience"
    """What to group each placement's decisions by."""
    placement: Name | None = None
    """Only this placement."""
    days: float = Field(30, gt=0, le=3660)
    """How far back to look."""


class Result(Strict):
    placement: str | None
    name: str | None
    """The experience, segment, offer source or day."""
    decisions: int
    sessions: int
    displays: int = 0
    """Decisions that were displayed."""
    clicks: int = 0
    """Decisions that were clicked."""
    conversions: int = 0
    """Purchases."""
    revenue: float = 0


def results(installation: Installation, question: Question) -> list[Result]:
    since = installation.now() - timedelta(days=question.days)
    with installation.database.read() as connection:
        reach, outcomes = tally(connection, question.by, since, question.placement)
    credited = {(placement, name): figures for placement, name, *figures in outcomes}
    found = [
        Result.model_validate(dict(zip(Result.model_fields, (*row, *credited.get(row[:2], ())), strict=False)))
        for row in reach
    ]
    return sorted(found, key=lambda result: (result.placement or "", result.name or ""))
