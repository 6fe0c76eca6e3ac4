"""What a user can say about a table of orders, when its headers and values do not settle it."""

from typing import Literal

from pydantic import Field

from penchant_models.config import Strict


class MoneyOptions(Strict):
    currency: str | None = Field(default=None, title="CODE", min_length=1, max_length=8)
    """The currency whose rows are kept, such as USD, when the data has several."""
    amount_per: Literal["line", "order"] | None = None
    """Whether an amount that stands on each line of an order is the line's own, or counts once for the order."""


class OrderOptions(MoneyOptions):
    """Which column holds what. One that is left unnamed is found from the headers and the values."""

    order: str | None = Field(default=None, title="COL")
    """The column of order ids. Without one, a customer's lines of one day are an order."""
    customer: str | None = Field(default=None, title="COL")
    """The column of customer ids."""
    date: str | None = Field(default=None, title="COL")
    """The column of purchase dates."""
    item: str | None = Field(default=None, title="COL")
    """The column of item ids."""
    quantity: str | None = Field(default=None, title="COL")
    """The column of quantities."""
    price: str | None = Field(default=None, title="COL")
    """The column of unit prices, to multiply by the quantity."""
    amount: str | None = Field(default=None, title="COL")
    """The column with each line's or order's total."""
    item_name: str | None = Field(default=None, title="COL")
    """The column of item names."""
    item_category: str | None = Field(default=None, title="COL")
    """The column of item categories."""
