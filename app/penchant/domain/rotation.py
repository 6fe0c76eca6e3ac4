"""Replacing the secret of a key or a webhook, while the old one goes on working for a time."""

from datetime import datetime, timedelta
from typing import Any

from pydantic import Field, model_validator

from penchant.domain.errors import Conflict
from penchant_models.config import Strict

MAX_IN_GRACE = 10


def _is_unset(value: object) -> bool:
    return not value


class Rotated(Strict):
    rotated_at: datetime | None = Field(None, exclude_if=_is_unset)
    grace_until: datetime | None = Field(None, exclude_if=_is_unset)
    """When the last of the replaced secrets stops working."""


class KeepsReplaced(Rotated):
    replaced: dict[str, datetime] = Field(default_factory=dict, exclude_if=_is_unset, repr=False)
    """Each replaced secret, in the form in which the present one is stored, and when it stops working."""

    @model_validator(mode="before")
    @classmethod
    def _from_first_schema(cls, fields: Any) -> Any:
        """Schema 0001 kept one replaced secret. No migration rewrites it, since its servers run on through one."""
        if not isinstance(fields, dict) or "previous_until" not in fields:
            return fields
        secret, until = fields.get("previous_hash") or fields.get("previous_secret"), fields["previous_until"]
        rest = {name: value for name, value in fields.items() if not name.startswith("previous_")}
        return rest | ({"replaced": {secret: until}, "grace_until": until} if secret else {})

    def in_grace(self, now: datetime) -> list[str]:
        return [secret for secret, until in self.replaced.items() if now < until]

    def retiring(self, secret: str, now: datetime, grace_hours: float) -> dict[str, object]:
        """The fields after a rotation. Earlier secrets keep their time, but none outlasts this one, so 0 ends all."""
        until = now + timedelta(hours=grace_hours)
        earlier = {old: min(self.replaced[old], until) for old in self.in_grace(now)}
        if grace_hours and len(earlier) >= MAX_IN_GRACE:
            raise Conflict(f"{MAX_IN_GRACE} replaced secrets still work, which is the limit. Wait, or give no grace.")
        return {"replaced": earlier | {secret: until}, "rotated_at": now, "grace_until": until}
