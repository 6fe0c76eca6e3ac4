"""How a propensity model reads the journal: which decision stands for a session, and what counts as its outcome."""

from pydantic import Field

from penchant.domain.events import EventType
from penchant_models.config import Strict


class JournalOptions(Strict):
    outcome_item: tuple[str, ...] = Field((), title="ITEM")
    """In the journal: an item whose purchase is the outcome. By default the offer, or what is named like the target."""
    outcome_event: EventType | None = Field(None, title="TYPE")
    """In the journal: the type of event that is the outcome, such as purchase for any purchase."""
    window_hours: float = Field(24, gt=0, le=24 * 90)
    """In the journal: how long after its first decision a session's outcome counts."""
    history_days: float = Field(90, gt=0, le=36_500)
    """In the journal: how many days of sessions to learn from."""
    placement: str | None = Field(None, title="NAME")
    """In the journal: take each session's first decision for this placement, in place of its very first."""
    with_targeted: bool = False
    """In the journal: learn from targeted sessions too, although targeting changed what they did."""
