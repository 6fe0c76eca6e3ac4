"""What training found, as aggregates."""

from typing import Self

from penchant_models.baskets import summary
from penchant_models.calibration import Calibration
from penchant_models.config import Strict
from penchant_models.estimates import Estimate
from penchant_models.report import Report
from penchant_models.summary import Bars, Figure, counted


class Thresholds(Strict):
    min_support: float
    min_confidence: float
    max_length: int | None
    chosen: tuple[str, ...]
    """The names of the thresholds that were not given."""
    weighted: bool


class ItemFrequency(Strict):
    item: str
    name: str | None
    category: str | None
    count: int
    support: float


class Rule(Strict):
    antecedent: list[str]
    consequent: list[str]
    count: int
    support: float
    confidence: float
    lift: float
    leverage: float
    conviction: float | None
    """None at a confidence of 1, where it is infinite."""
    coverage: float
    p_value: float
    adjusted_p_value: float
    significant: bool
    redundant: bool


class Scatter(Strict):
    """A sample of the rules, to plot."""

    support: list[float]
    confidence: list[float]
    lift: list[float]


class Share(Estimate):
    """`count` out of `total`, with Wilson's 95% interval."""

    count: int
    total: int

    @classmethod
    def counted(cls, count: int, total: int) -> Self:
        return cls.of_share(count / total, total, count=count, total=total)


class HeldOut(Strict):
    """One item was hidden from each of some baskets that the rules being checked had not seen."""

    latest: bool
    """Whether they were the latest baskets, rather than a random sample."""
    hit_rate: Share
    """How often the hidden item was in the top 10 of rules filled up with best-sellers."""
    best_seller_hit_rate: Share
    fired: Share
    """The carts for which a rule gave an offer."""
    wins: Share | None
    """The rules' share of the carts where only one of the two lists hit. None if there were none."""
    calibration: Calibration | None = None
    """Of the offers for carts that were cut at a random moment."""

    @property
    def beats_best_sellers(self) -> bool:
        return self.wins is not None and self.wins.low > 0.5


class BasketsReport(Report):
    """The baskets, the rules that were found in them, and how well those offer on held-out baskets."""

    baskets: int
    items: int
    itemsets: int
    rules: int
    significant_rules: int
    redundant_rules: int
    offer_rules: int
    """The rules that offers come from: significant and not redundant, with a lift above 1 and no fee."""
    no_offers_reason: str | None
    thresholds: Thresholds
    left_out: dict[str, int]
    """Rows, by reason."""
    fees: list[str]
    """The items whose names read as postage or a fee. They are never offered."""
    frequent_items: int
    item_frequencies: list[ItemFrequency]
    """The commonest items."""
    basket_sizes: dict[int, int]
    """The number of baskets with each number of items."""
    by_weekday: list[int] | None
    """Baskets from Monday to Sunday, if there are dates."""
    by_hour: list[int] | None
    """Baskets in each of the 24 hours, if dates have a time."""
    top_rules: list[Rule]
    """The offer rules with the most leverage."""
    names: dict[str, str]
    """The names of the items in `top_rules` and `fees`."""
    scatter: Scatter
    held_out: HeldOut | None
    """None if there are too few baskets to check on."""

    headline, summarise = summary.headline, summary.summarise

    def bars(self) -> Bars:
        return Bars(
            "Share of baskets", [(row.name or row.item, row.support) for row in self.item_frequencies[:10]], ".1%"
        )

    def in_a_line(self) -> str:
        return f"{counted(self.offer_rules, 'rule')} for offers, from {counted(self.baskets, 'basket')}"

    def main_figure(self) -> Figure | None:
        return Figure("hit rate", self.held_out.hit_rate) if self.held_out else None
