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
    profiles,
    recommend,
    revisions,
    segments,
    sign_ins,
    site,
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
    "profiles",
    "recommend",
    "revisions",
    "segments",
    "sign_ins",
    "site",
]
