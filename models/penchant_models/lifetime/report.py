"""What a fit found, in aggregate. Nothing here names a customer or grows with their number."""

from datetime import date
from typing import Literal, NamedTuple, TypeAlias

from penchant_models.config import Strict
from penchant_models.estimates import Estimate
from penchant_models.lifetime import summary
from penchant_models.lifetime.config import ModelName, Period
from penchant_models.report import Report
from penchant_models.summary import Bars, counted

ValueBin: TypeAlias = Literal["high", "medium", "low"]
BINS: tuple[ValueBin, ...] = ("high", "medium", "low")


class LineCounts(Strict):
    """What became of the input. Each line is counted once, under the first of these that applies."""

    no_customer: int = 0
    no_date: int = 0
    no_amount: int = 0
    after_as_of: int = 0
    zero_amount: int = 0
    refunds: int = 0
    purchases: int = 0

    def __add__(self, other: "LineCounts") -> "LineCounts":
        return LineCounts(**{name: count + getattr(other, name) for name, count in self})


class Errors(Strict):
    """How far one forecast of each customer's purchases was from the truth."""

    total: float
    absolute: Estimate
    """The mean absolute error per customer, in purchases."""
    relative: Estimate | None
    """The absolute errors as a share of the actual purchases. None when there were none."""
    squared: Estimate


class Week(Strict):
    """Seven days. `actual` and `predicted` are repeat purchases by customers who first bought before the holdout."""

    start: date
    days: int
    in_holdout: bool
    first: int
    """First purchases, that is, new customers."""
    actual: int
    predicted: float
    cumulative_first: int
    cumulative_actual: int
    cumulative_predicted: float


class FrequencyCheck(Strict):
    """Holdout purchases per customer, among those with the same number of earlier repeats."""

    frequency: int
    or_more: bool
    customers: int
    actual: Estimate
    predicted: float


class BinCheck(Strict):
    """Holdout revenue per customer, by the bin that the earlier data gave them."""

    name: ValueBin
    customers: int
    actual: Estimate
    predicted: float


class Holdout(Strict):
    """A model fitted on the days before `start`, against what its customers then did. Parameters are in weeks."""

    start: date
    days: int
    customers: int
    parameters: dict[str, float]
    log_likelihood: float
    spend_parameters: dict[str, float] | None = None
    actual: int
    """Repeat purchases; for subscriptions, renewals."""
    predicted: float
    bias: Estimate | None
    """Predicted over actual, less one."""
    errors: Errors
    baseline: Errors
    """Everyone repeats as often as in the period before; for subscriptions, nobody leaves."""
    gain: Estimate
    """The baseline's squared error per customer less the model's. Above zero, the model is the better."""
    actual_revenue: float
    predicted_revenue: float
    weeks: list[Week]
    by_frequency: list[FrequencyCheck]
    by_bin: list[BinCheck]


class BinSummary(Strict):
    """Means are per customer, and 0 in an empty bin."""

    name: ValueBin
    customers: int
    above: float | None
    """The value that a customer must exceed to be in this bin. None when there is no such limit."""
    total_value: float
    value_share: float
    mean_value: float
    mean_p_alive: float
    mean_purchases: float
    mean_spend: float


class Cell(NamedTuple):
    """The customers of one bin who are close in expected purchases and spend: a point of a scatter plot."""

    bin: ValueBin
    purchases: float
    spend: float
    customers: int


class SurvivalPoint(Strict):
    """The share of subscriptions that renewed at least this often: Kaplan-Meier, and at constant retention."""

    renewals: int
    at_risk: int
    observed: Estimate
    modelled: float


class Subscriptions(Strict):
    period: Period
    active: int
    ended: int
    retention: float
    """Per period, as used in the values."""
    estimated_retention: Estimate | None
    discount_rate: float
    """Per period."""
    survival: list[SurvivalPoint]


class LifetimeReport(Report):
    """The customers' values in bins, and how well the model forecast a holdout period."""

    model: ModelName
    customers: int
    repeat_customers: int
    refund_only_customers: int = 0
    """Ids with refunds but no purchase. They get no value."""
    lines: LineCounts
    refunded: float = 0.0
    first_day: date | None
    as_of: date | None
    horizon_days: int | None
    """None for subscriptions, which are valued over their whole life."""
    parameters: dict[str, float]
    log_likelihood: float | None = None
    spend_parameters: dict[str, float] | None = None
    total_value: float
    bins: dict[ValueBin, int]
    bin_summaries: list[BinSummary]
    cells: list[Cell]
    concentration: list[float]
    """The share of all value that is held by the top 0%, 1%, ... 100% of customers."""
    holdout: Holdout | None
    subscriptions: Subscriptions | None = None
    notes: list[str]

    headline, summarise = summary.headline, summary.summarise

    def bars(self) -> Bars:
        return Bars("Share of all value", [(row.name, row.value_share) for row in self.bin_summaries], ".0%")

    def in_a_line(self) -> str:
        span = f" in {self.horizon_days:,} days" if self.horizon_days else ""
        return f"{counted(self.customers, 'customer')}, worth {self.total_value:,.0f}{span}"


class Group(Strict):
    """The customers who share one value, or band of values, of an attribute."""

    name: str
    customers: int
    mean_value: float
    mean_interval: Estimate | None
    """None for a single customer."""
    total_value: float
    value_share: float
    mean_p_alive: float
    mean_purchases: float
    mean_spend: float
    bins: dict[ValueBin, int]


class Breakdown(Strict):
    attribute: str
    customers: int
    matched: int
    """Customers with a value who are in the attribute's file."""
    groups: list[Group]
