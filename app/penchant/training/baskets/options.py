"""The options of `penchant train baskets`."""

from pydantic import Field

from penchant.domain.sources import DataFile
from penchant_models.baskets.config import BasketsConfig


class Options(BasketsConfig):
    names: DataFile = Field(default=None, title="DATA")
    """A second file, of item names and categories. --item-name and --item-category then name its columns."""
    names_item: str | None = Field(default=None, title="COL")
    """The column of item ids in that file."""
