"""The options of `penchant train similar`."""

from pydantic import Field

from penchant.domain.sources import DataFile
from penchant_models.similar.config import SimilarConfig


class Options(SimilarConfig):
    rules: DataFile = Field(None, title="FILE")
    """A file of fuzzy rules to rank by. `penchant offers rules` prints the default ones."""
