"""The options of `penchant train propensity`."""

from pydantic import Field

from penchant.domain.outcomes import JournalOptions
from penchant.domain.sources import DataFile
from penchant_models.propensity.config import PropensityConfig


class Options(JournalOptions, PropensityConfig):
    test: DataFile = Field(None, title="DATA")
    """Rows on which to measure the model, in place of a quarter of DATA."""
