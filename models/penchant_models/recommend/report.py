"""How each method did on orders that took no part in fitting or choosing."""

from typing import Literal, TypeAlias

from penchant_models.calibration import Calibration
from penchant_models.config import Strict
from penchant_models.estimates import Estimate
from penchant_models.recommend import summary
from penchant_models.report import Report
from penchant_models.summary import Bars, Figure

Situation: TypeAlias = Literal["visit", "anonymous_cart", "one_item", "customer_alone", "repeat", "new"]
"""What a method is told: the cart and the customer, the cart, one viewed item, or the customer. The last
two are known customers' visits whose hidden item they had bought before, or had not, with only such items offered."""


class Metrics(Strict):
    """One item is hidden from a held-out order; the method sees the rest and the customer, and offers ten items."""

    hit_rate: Estimate
    ndcg: Estimate
    coverage: float
    """The share of all items that was offered at least once."""
    concentration: float
    """The share of offers that went to the best-selling 1% of items (at least ten)."""
    rmse: Estimate | None = None
    """The error of predicted ratings, for methods that predict them."""
    hit_rate_by_situation: dict[Situation, Estimate]


class Result(Strict):
    method: str
    settings: str
    metrics: Metrics


class RecommenderReport(Report):
    """How each method, and the one that is served, did on held-out orders."""

    lines: int
    skipped: dict[str, int]
    """Reason → lines."""
    fees: tuple[str, ...]
    """The items that were taken as postage or fees, and skipped."""
    orders: int
    customers: int
    items: int
    half_life_days: float | None
    repeats: bool
    """Whether customers come back to items. If they do not, what they have had is not offered again."""
    held_out_from: str | None
    """The first held-out day; None if orders were held out at random."""
    test_cases: int
    served: str
    """`blend`, or the method that is served alone."""
    cart_methods: tuple[str, ...]
    customer_methods: tuple[str, ...]
    metrics: Metrics
    """The figures of what is served, asked as a server asks it."""
    gain: Estimate
    """Its NDCG less that of best-sellers."""
    compared: tuple[Result, ...]
    """Best-sellers first, then customers' own most-bought items, then each method at its best settings."""
    left_out: dict[str, str]
    """Method → why it does not fit the data."""

    sellers_on_product_pages: bool = False
    """Whether a stranger on a product page gets best-sellers, because those did better there."""
    new_share: float | None = None
    """The share of known customers' hidden items that was new to them."""
    calibration: Calibration | None = None
    """The chances of the first ten offers at random moments of held-out orders, beside how often those were bought."""

    headline, summarise = summary.headline, summary.summarise

    def bars(self) -> Bars:
        rates = [(summary.METHOD_NAMES[each.method], each.metrics.hit_rate.value) for each in self.compared]
        return Bars("Hit rate", [*rates, ("As served", self.metrics.hit_rate.value)], ".1%")

    def in_a_line(self) -> str:
        return f"Finds the hidden item in {self.metrics.hit_rate.value:.0%} of orders"

    def main_figure(self) -> Figure:
        return Figure("hit rate", self.metrics.hit_rate)
