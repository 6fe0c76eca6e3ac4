"""Questions to the audit log, and how the groups of a sensitive column fare in audiences."""

from typing import Literal

from pydantic import Field

from penchant_models.config import Strict
from penchant_models.propensity.report import Audit, GroupShare


class LogQuery(Strict):
    actor: str | None = None
    """Only entries whose actor has this text."""
    action: str | None = None
    """Only entries whose action has this text, such as promote."""
    subject: str | None = None
    """Only entries whose subject has this text, such as a model's name."""
    before: int | None = Field(None, ge=1, lt=2**31, title="ID")
    """Only entries older than this one, to read on."""
    limit: int = Field(50, ge=1, le=10_000)
    """How many entries, newest first."""


class AudienceAudit(Strict):
    audience: str
    column: str
    source: Literal["training", "journal"]
    """The model's held-out rows or, for a rule that tests what they lack, the latest decisions."""
    members: int
    groups: tuple[GroupShare, ...]


class GroupsAudit(Strict):
    model: str
    version: int
    columns: tuple[Audit, ...]
    audiences: tuple[AudienceAudit, ...]
    notes: tuple[str, ...]
    """Why an audience could not be measured."""
