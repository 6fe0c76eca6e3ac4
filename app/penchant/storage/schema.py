"""The whole schema: importing this declares every table."""

from penchant.storage import audit, catalogue, experiments, exposures, models, revisions, site
from penchant.storage.metadata import metadata

__all__ = ["audit", "catalogue", "experiments", "exposures", "metadata", "models", "revisions", "site"]
