"""The questions that can be asked of rules and baskets, and the shapes of their answers."""

from typing import Annotated, Generic, Literal, TypeVar

from pydantic import ConfigDict, Field

from penchant_models.baskets.report import Rule
from penchant_models.config import Strict

Row = TypeVar("Row")
Measure = Literal["confidence", "lift", "support", "count", "leverage", "conviction", "coverage", "p_value"]
Items = Annotated[tuple[str, ...], Field(max_length=1_000, title="ITEM")]


class Paging(Strict):
    limit: int = Field(default=20, ge=1, le=10_000)
    """How many to list."""
    offset: int = Field(default=0, ge=0, le=10**9)
    """How many to skip."""


class RuleQuery(Paging):
    """Which rules to list, and in what order."""

    by: Measure = "confidence"
    """The measure to rank by, best first."""
    item: Items = ()
    """Only rules with this item, by id, name or category. * stands for any text."""
    side: Literal["either", "left", "right"] = "either"
    """Where the item, or the text searched for, must be."""
    search: str | None = Field(default=None, max_length=200)
    """Only rules with an item that has each of these words in its id, name or category."""
    offers_only: bool = False
    """Only the rules that give offers: significant, not redundant, with a lift above 1, and without a fee."""


class ItemsetQuery(Paging):
    only: Literal["closed", "maximal"] | None = None
    """Only itemsets that no longer one matches in count (closed), or that no longer one contains (maximal)."""
    item: Items = ()
    """Only itemsets with this item, by id, name or category. * stands for any text."""
    min_length: int = Field(default=1, ge=1, le=1_000)
    """The fewest items."""


class ProspectQuery(Paging):
    left: Items = Field(min_length=1)
    """An item that the customers bought."""
    right: Items = Field(min_length=1)
    """The item that they did not buy. If there are several, they did not buy them all."""


class CompanionQuery(Paging):
    """The items whose companions are wanted, and among whose baskets."""

    item: Items = Field(min_length=1)
    """An item that the baskets hold."""
    all_but_one: bool = False
    """Also count the baskets that lack one of the items."""
    like: str | None = Field(default=None, title="CUSTOMER")
    """Look only at the customers whose purchases resemble this one's."""
    min_similarity: float = Field(default=0.2, ge=0, lt=1)
    """With `like`, the cosine that two customers' sets of items must be above."""


class Page(Strict, Generic[Row]):
    # `Page[Rule]` has no source, and Pydantic's search for it would slow a server's start.
    model_config = ConfigDict(use_attribute_docstrings=False)

    total: int = Field(description="Before the limit and offset.")
    rows: list[Row]
    names: dict[str, str] = Field(default_factory=dict, description="The names of the items in `rows`.")


class Itemset(Strict):
    items: list[str]
    count: int
    support: float
    closed: bool
    maximal: bool


class Companion(Strict):
    item: str
    count: int
    share: float
    """The item's share of the matching baskets."""
    lift: float
    """The item's share of the matching baskets, over its share of all the baskets looked at."""


class RulePage(Page[Rule]): ...


class ItemsetPage(Page[Itemset]): ...


class ProspectPage(Page[str]): ...


class Companions(Page[Companion]):
    model_config = ConfigDict(use_attribute_docstrings=True)

    baskets: int
    """How many matched."""
    similar_customers: int | None
