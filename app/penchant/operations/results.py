"""What came of the decisions: displays, clicks, conversions and revenue."""

from collections import Counter, defaultdict
from datetime import timedelta
from typing import Literal

from pydantic import Field

from penchant.domain.names import Name
from penchant.operations.installation import Installation
from penchant.storage.results import hourly
from penchant.storage.results.attribution import Grouping, Period
from penchant_models.config import Strict


class Question(Strict):
    by: Literal[Grouping, "day"] = "experience"
    """What to group each placement's decisions by."""
    placement: Name | None = None
    """Only this placement."""
    days: float = Field(30, gt=0, le=3660)
    """How far back to look, from the start of that hour."""


class Result(Strict):
    placement: str | None
    name: str | None
    """The experience, segment, offer source or day."""
    decisions: int = 0
    sessions: int = 0
    displays: int = 0
    """Decisions that were displayed."""
    clicks: int = 0
    """Decisions that were clicked."""
    conversions: int = 0
    """Purchases."""
    revenue: float = 0

    def per_session(self, figure: float) -> float:
        """A late purchase may fall on a day when no session began."""
        return figure / self.sessions if self.sessions else 0


def results(installation: Installation, question: Question) -> list[Result]:
    now, by = installation.now(), question.by
    period = Period(hourly.start_of_hour(now - timedelta(days=question.days)), now + hourly.HOUR)
    sums: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    with installation.database.read() as connection:
        for day, placement, name, figures in hourly.by_day(connection, "placement" if by == "day" else by, period):
            if question.placement in (None, placement):
                sums[placement, day if by == "day" else name].update(figures)
    return [Result(placement=key[0] or None, name=key[1] or None, **sums[key]) for key in sorted(sums)]
