"""A visit as the journal has it, for an engineer who wants to see whether their page works."""

from datetime import datetime
from typing import Literal

from pydantic import Field, JsonValue

from penchant.domain.decisions import OptionalId
from penchant_models.config import Strict

MAX_VISITS = 100
MAX_STEPS = 200
"""A visit shows its latest decisions, and its latest events, up to so many of each."""


class VisitQuery(Strict):
    """Which visits to show. With no id, they are the latest; with several, those that have any of them."""

    id: OptionalId = None
    """An id of any of the four kinds."""
    session_id: OptionalId = None
    visitor_id: OptionalId = None
    customer_id: OptionalId = None
    order_id: OptionalId = None
    limit: int = Field(20, ge=1, le=MAX_VISITS)

    @property
    def ids(self) -> dict[str, str]:
        """The id that is looked for in each column."""
        given = {
            kind: getattr(self, kind) or self.id for kind in ("session_id", "visitor_id", "customer_id", "order_id")
        }
        return {kind: one for kind, one in given.items() if one}


class DecisionStep(Strict):
    """What a visitor was answered."""

    step: Literal["decision"] = "decision"
    id: str
    at: datetime
    placement: str | None
    experience: str | None
    holdback: bool
    experiment: str | None
    arm: str | None
    features: dict[str, JsonValue]
    cart: list[str]
    scores: dict[str, float]
    offers: list[dict[str, str | float]]
    displayed: bool
    notes: list[str]
    """What it was made without."""


class EventStep(Strict):
    """What a visitor did, and what became of the report."""

    step: Literal["event"] = "event"
    id: str
    at: datetime
    type: str
    reporter: str
    order_id: str | None
    value: float | None
    currency: str | None
    items: list[dict[str, JsonValue]]
    credited_to: str | None
    """The id of the decision for which it counts."""
    revenue: float | None
    """What a purchase adds to results: its value less refunds, in the installation's currency."""
    passed_over: str | None
    """Why it counts for nothing, as one word. `notes` says it in full."""
    notes: list[str]


class RecordedVisit(Strict):
    """A session's decisions and events. Events that belong to no session are gathered by whom they name."""

    session_id: str | None
    visitor_id: str | None
    customer_id: str | None
    started_at: datetime
    last_at: datetime
    steps: list[DecisionStep | EventStep]
    """In the order in which they happened."""
    revenue: float


class Refusal(Strict):
    """The online requests that were refused for one reason."""

    reason: str
    count: int
    advice: str
    last_at: datetime
    origin: str | None
    """The page that the latest came from."""
    field: str | None
    """The field at fault in the latest."""
