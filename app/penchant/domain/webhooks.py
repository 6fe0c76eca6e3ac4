"""Outgoing webhooks: what can be announced, who listens, and what became of each message."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from penchant.domain.keys import hash_key
from penchant.domain.rotation import KeepsReplaced, Rotated
from penchant_models.config import Strict

EventType = Literal[
    "audience.entered",
    "audience.left",
    "model.live",
    "model.gate_failed",
    "model.waiting",
    "model.drifted",
    "experiment.verdict",
    "job.failed",
]
State = Literal["queued", "delivered", "failed"]


class WebhookOptions(Strict):
    url: str = Field(max_length=2000, title="URL")
    """Where messages are posted."""
    event: tuple[EventType, ...] = Field((), max_length=100, title="TYPE")
    """A type of event to send, such as audience.entered or model.gate_failed. By default, all are sent."""
    audience: tuple[str, ...] = Field((), max_length=1000, title="NAME")
    """An audience whose entries and exits to send. By default, those of all are sent."""

    def wants(self, event: EventType, audience: object = None) -> bool:
        of_audience = audience is None or not self.audience or audience in self.audience
        return of_audience and (not self.event or event in self.event)


class Webhook(Rotated, WebhookOptions):
    id: str
    created_at: datetime
    disabled: str | None = None
    """Why nothing is sent to it, if that is so."""


class NewWebhook(Webhook):
    secret: str = Field(repr=False)
    """What its messages are signed with. Shown once."""


class StoredWebhook(KeepsReplaced, NewWebhook):
    @property
    def hash(self) -> str:
        return hash_key(self.secret)


class WebhookStatus(Webhook):
    """A webhook with the number of its messages in each state."""

    queued: int = 0
    delivered: int = 0
    failed: int = 0


class Delivery(Strict):
    """One message to one webhook."""

    id: str
    """Its `webhook-id` header, the same on every attempt."""
    type: str
    state: State
    attempts: int
    created_at: datetime
    due_at: datetime | None
    """When it is next tried."""
    outcome: str | None
    """What came of the last attempt."""
