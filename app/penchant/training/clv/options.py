"""The options of `penchant train clv`."""

from pydantic import Field

from penchant.domain.order_lines import MoneyOptions
from penchant_models.lifetime.config import LifetimeConfig


class Options(MoneyOptions, LifetimeConfig):
    order: str | None = Field(default=None, title="COL")
    """The column of order ids, by which an order's total is counted once."""
