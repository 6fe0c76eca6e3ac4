"""The whole schema: importing this declares every table."""

from penchant.storage import (
    audit,
    baskets,
    catalogue,
    decisions,
    drift,
    events,
    experiments,
    exposures,
    jobs,
    lifetime,
    models,
    profiles,
    recommend,
    revisions,
    revocations,
    segments,
    sign_ins,
    site,
    uploads,
)
from penchant.storage.metadata import metadata
from penchant.storage.privacy import erasure
from penchant.storage.results import hourly
from penchant.storage.webhooks import memberships, outbox, registry

__all__ = [
    "audit",
    "baskets",
    "catalogue",
    "decisions",
    "drift",
    "erasure",
    "events",
    "experiments",
    "exposures",
    "hourly",
    "jobs",
    "lifetime",
    "memberships",
    "metadata",
    "models",
    "outbox",
    "profiles",
    "recommend",
    "registry",
    "revisions",
    "revocations",
    "segments",
    "sign_ins",
    "site",
    "uploads",
]
