"""What came of the decisions: displays, clicks, conversions and revenue."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any, Literal

from pydantic import Field

from penchant.domain.money import rounded
from penchant.domain.names import Name
from penchant.operations import segments
from penchant.operations.installation import Installation
from penchant.storage.results import hourly
from penchant.storage.results.groups import Grouping, of_model
from penchant.storage.results.sales import UNATTRIBUTED, UNCONVERTED
from penchant.storage.results.stale import start_of_hour
from penchant.storage.results.sums import Period
from penchant_models.config import Strict
from penchant_models.errors import BadInput, Option
from penchant_models.summary import Note


class Question(Strict):
    by: Literal[Grouping, "day"] = "experience"
    """What to group each placement's decisions by."""
    placement: Name | None = None
    """Only this placement."""
    model: Name | None = None
    """By segment: the propensity model whose segments are meant, if not the main one."""
    days: float = Field(30, gt=0, le=3660)
    """How far back to look, from the start of that hour."""


class Result(Strict):
    placement: str | None
    name: str | None
    """The experience, segment, offer source or day; or `unattributed`, for the orders that follow no decision."""
    title: str | None = Field(None, exclude_if=lambda title: title is None)
    """What people call the segment."""
    decisions: int = 0
    sessions: int = 0
    displays: int = 0
    """Decisions that were displayed."""
    clicks: int = 0
    """Decisions that were clicked."""
    conversions: int = 0
    """Orders."""
    revenue: float = 0
    """Net of refunds, in the installation's currency."""
    unconverted: dict[str, float] = Field(default_factory=dict, exclude_if=lambda amounts: not amounts)
    """On the unattributed row: the revenue in each currency that has no rate, which is in no row's `revenue`."""

    def per_session(self, figure: float) -> float:
        """A late purchase may fall on a day when no session began."""
        return figure / self.sessions if self.sessions else 0


def add_up(installation: Installation, now: datetime) -> None:
    hourly.add_up(installation.database, installation.settings, now)


def results(installation: Installation, question: Question) -> list[Result]:
    """Unless one placement is asked for, the rows add up to all sales."""
    now, by_day = installation.now(), question.by == "day"
    period = Period(start_of_hour(now - timedelta(days=question.days)), start_of_hour(now) + 2 * hourly.HOUR)
    journal_since = now - timedelta(days=installation.settings.journal_days)
    groupings = _grouping(question), UNATTRIBUTED, UNCONVERTED
    sums = defaultdict[tuple[str, str], Counter[str]](Counter)
    apart = defaultdict[tuple[str, str], dict[str, float]](dict)
    with installation.database.read() as connection:
        for day, (grouping, placement, name), figures in hourly.by_day(connection, groupings, period, journal_since):
            if question.placement not in (None, placement):
                continue
            key = placement, day if by_day else name if grouping == groupings[0] else UNATTRIBUTED
            if grouping != UNCONVERTED:
                sums[key].update(figures)
            elif figures.get("revenue"):
                apart[key][name] = rounded(apart[key].get(name, 0) + figures["revenue"])
    totals: dict[tuple[str, str], dict[str, Any]] = {
        key: {name: rounded(total) for name, total in sums[key].items()} for key in sorted({*sums, *apart})
    }
    titles = segments.titles(installation, question.model) if question.by == "segment" else {}
    rows = [
        Result(placement=key[0] or None, name=key[1] or None, title=titles.get(key[1]), unconverted=apart[key], **own)
        for key, own in totals.items()
        if any(own.values()) or apart[key]
    ]
    return sorted(rows, key=lambda row: row.placement is None and not row.decisions)


def note_on_unconverted(amounts: Iterable[Mapping[str, float]]) -> list[Note]:
    totals = Counter[str]()
    for some in amounts:
        totals.update(some)
    listed = ", ".join(f"{total:,.2f} {code}" for code, total in sorted(totals.items()))
    remedy = "`penchant currency set` names the currency, and gives the rates of others."
    return [Note(f"Revenue leaves out {listed}, for lack of a rate. {remedy}", "warning")] if totals else []


def _grouping(question: Question) -> str:
    if question.model is None:
        return "placement" if question.by == "day" else question.by
    if question.by != "segment":
        raise BadInput(f"{Option('model')} goes with {Option('by', 'segment')}.", "model")
    return of_model(question.model)
