"""The options of `penchant train baskets`."""

from pydantic import Field

from penchant.domain.sources import DataFile
from penchant_models.baskets.config import BasketsConfig

MOST_KEPT_LINES = 5_000_000
TOO_MANY_TO_KEEP = (
    f"A cluster keeps the baskets of at most {MOST_KEPT_LINES:,} order lines with a version, "
    "so this one lists rules and itemsets, but no prospects or companions."
)


class Options(BasketsConfig):
    names: DataFile = Field(default=None, title="DATA")
    """A second file, of item names and categories. The item name and category are then its columns."""
    names_item: str | None = Field(default=None, title="COL")
    """The column of item ids in that file."""
