"""The options of `penchant train propensity`."""

from pydantic import Field

from penchant.domain.sources import DataFile
from penchant_models.propensity.config import PropensityConfig


class Options(PropensityConfig):
    test: DataFile = Field(None, title="DATA")
    """Rows on which to measure the model, in place of a quarter of DATA."""
