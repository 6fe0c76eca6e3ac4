"""A visit as the journal has it, for an engineer who wants to see whether their page works."""

from datetime import datetime

from penchant_models.config import Strict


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
