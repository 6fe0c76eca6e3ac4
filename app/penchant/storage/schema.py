"""The whole schema: importing this declares every table."""

from penchant.storage import (
    audit,
    baskets,
    catalogue,
    experiments,
    exposures,
    journal,
    lifetime,
    models,
    outbox,
    profiles,
    recommend,
    revisions,
    segments,
    sign_ins,
    site,
    webhooks,
)
from penchant.storage.metadata import metadata

__all__ = [
    "audit",
    "baskets",
    "catalogue",
    "experiments",
    "exposures",
    "journal",
    "lifetime",
    "metadata",
    "models",
    "outbox",
    "profiles",
    "recommend",
    "revisions",
    "segments",
    "sign_ins",
    "site",
    "webhooks",
]
