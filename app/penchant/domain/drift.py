"""A drift report, as it is kept for a live model."""

from datetime import datetime

from penchant_models.drift.report import DriftReport

DAYS = 7.0
"""How far back live sessions are taken, unless asked otherwise."""


class Drift(DriftReport):
    model: str
    version: int
    days: float
    checked_at: datetime
    since: datetime | None = None
    """When the server first saw this episode of drift. None if there is none."""
