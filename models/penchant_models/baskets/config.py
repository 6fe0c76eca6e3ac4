"""What the columns mean, and which rules are wanted."""

import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from penchant_models.config import Strict

Column = Annotated[str | None, Field(title="COL")]
ItemNames = Annotated[tuple[str, ...], Field(title="ITEM")]


class BasketsConfig(Strict):
    layout: Literal["orders", "lines", "matrix"] = "orders"
    """orders: a row per order line. lines: a basket per line. matrix: a row per basket and a column per item."""
    order: Column = None
    """The column that says which basket a row is in: an order, or a customer or visit to take its whole history."""
    item: Column = None
    """The column of item ids."""
    quantity: Column = None
    """The column of quantities. A line with zero or less is a return, not a purchase."""
    customer: Column = None
    """The column of customer ids, for questions about who bought what."""
    date: Column = None
    """The column of dates, for recent best-sellers and a check on the latest baskets."""
    since: datetime.date | None = None
    """The first day to use."""
    until: datetime.date | None = None
    """The last day to use."""
    item_name: Column = None
    """The column of item names."""
    item_category: Column = None
    """The column of item categories."""
    ignore: ItemNames = ()
    """An item to leave out, by id, name or category. * stands for any text."""
    keep: ItemNames = ()
    """An item that may be offered although its name reads as postage or a fee."""
    condition: tuple[str, ...] = Field(default=(), title="COL")
    """A column whose value can be a condition of a rule; or month, weekday or hour, taken from the date."""

    min_support: float | None = Field(default=None, gt=0, le=1)
    """The least share of baskets that an itemset must be in. Chosen from the data if not given."""
    min_confidence: float | None = Field(default=None, ge=0, le=1)
    """The least share of the baskets with a rule's left side that also hold its right. Chosen if not given."""
    min_lift: float = Field(default=0, ge=0)
    """The least lift of a rule."""
    min_length: int = Field(default=2, ge=2)
    """The fewest items in a rule, both sides together."""
    max_length: int | None = Field(default=None, ge=1)
    """The most items in an itemset or rule. No limit if a support is given."""
    max_consequents: int = Field(default=1, ge=1)
    """The most items on a rule's right side."""
    require_left: ItemNames = ()
    """Keep only rules with one of these items on the left."""
    require_right: ItemNames = ()
    """Keep only rules with one of these items on the right."""
    bar_left: ItemNames = ()
    """An item that may not be on the left."""
    bar_right: ItemNames = ()
    """An item that may not be on the right."""

    significance_test: Literal["fisher", "chi-square"] = "fisher"
    """Where p-values come from: Fisher's exact test (one-sided) or Pearson's chi-square."""
    correction: Literal["bonferroni", "fdr", "none"] = "bonferroni"
    """How p-values are corrected for the number of possible rules. fdr is Benjamini and Hochberg's method."""
    alpha: float = Field(default=0.05, gt=0, le=1)
    """A rule is significant if its corrected p-value is at most this, also after allowing for basket sizes."""

    weight: Column = None
    """The column of basket weights."""
    half_life_days: float | None = Field(default=None, gt=0)
    """Weigh baskets by recency: one this many days older counts half."""
    hits: bool = False
    """Weigh baskets by their HITS hub score, which favours those that hold central items."""

    max_itemsets: int = Field(default=2_000_000, ge=1, le=100_000_000)
    """Refuse to go on past this many itemsets."""
    max_rules: int = Field(default=5_000_000, ge=1)
    """Refuse to go on past this many rules."""
    seed: int = Field(default=0, ge=0)
    """Decides which baskets and items the held-out check hides."""

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError(f"since ({self.since}) is after until ({self.until})")
        if self.layout == "matrix" and (self.item or self.quantity):
            raise ValueError("a matrix has a column for each item, so it takes no item or quantity column")
        return self
