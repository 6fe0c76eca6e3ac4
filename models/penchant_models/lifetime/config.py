"""The settings of a lifetime value model."""

import datetime as dt
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from penchant_models.config import Strict

ModelName: TypeAlias = Literal["bgnbd", "mbgnbd", "pareto", "subscription"]
Period: TypeAlias = Literal["week", "month", "quarter", "year"]

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MAX_HORIZON_DAYS = 3653


def _by_month(given: object) -> object:
    """Twelve values from twelve values or from `nov=1.5,dec=1.8`, in text or a list, or from a mapping of months."""
    if isinstance(given, list | tuple):
        given = ",".join(map(str, given))
    if isinstance(given, str):
        parts = given.split(",")
        given = dict(part.partition("=")[::2] for part in parts) if "=" in given else parts
    if isinstance(given, dict):
        named = {str(month).strip().lower()[:3]: index for month, index in given.items()}
        if unknown := sorted(named.keys() - MONTHS):
            raise ValueError(f"{unknown[0]!r} is not a month; write it like nov=1.5,dec=1.8")
        return [named.get(month, 1.0) for month in MONTHS]
    if isinstance(given, list) and len(given) != len(MONTHS):
        raise ValueError("give twelve numbers from January on, or some months like nov=1.5,dec=1.8")
    return given


class LifetimeConfig(Strict):
    customer: str | None = Field(default=None, title="COL")
    """The column of customer ids."""
    date: str | None = Field(default=None, title="COL")
    """The column of purchase dates; for subscriptions, of start dates."""
    amount: str | None = Field(default=None, title="COL")
    """The column with each line's total; for subscriptions, with the fee per period."""
    quantity: str | None = Field(default=None, title="COL")
    """The column of quantities, to multiply by the price when there is no amount."""
    price: str | None = Field(default=None, title="COL")
    """The column of unit prices."""
    model: ModelName = "bgnbd"
    """How customers buy and leave: BG/NBD, MBG/NBD, Pareto/NBD, or by subscription."""
    horizon_days: int = Field(default=365, ge=1, le=MAX_HORIZON_DAYS)
    """How far ahead purchases are counted. A subscription is valued over its whole life."""
    margin: float = Field(default=1.0, gt=0, le=1)
    """The share of revenue that is profit, such as 0.3. With 1, value is revenue."""
    discount_rate: float = Field(default=0.0, ge=0, le=1)
    """The yearly rate at which later money is discounted, such as 0.1."""
    high_share: float = Field(default=0.1, ge=0, le=1)
    """The share of customers in the high bin."""
    medium_share: float = Field(default=0.4, ge=0, le=1)
    """The share of customers in the medium bin. The rest are low."""
    seasonal_index: Annotated[tuple[PositiveFloat, ...] | None, BeforeValidator(_by_month)] = Field(
        default=None, title="MONTH=X"
    )
    """How busy each month is: twelve numbers from January on, or some months, like nov=1.5,dec=1.8."""
    holdout: bool = True
    """Check the model on the last part of the data before fitting it on all."""
    holdout_from: dt.date | None = None
    """The first day of the holdout. By default it is the last quarter of the time covered."""
    as_of: dt.date | None = None
    """The last day that the data covers; anything later is left out. By default, the day of the last purchase."""
    end: str | None = Field(default=None, title="COL")
    """Subscriptions: the column of end dates, empty while a subscription runs."""
    retention: float | None = Field(default=None, ge=0, lt=1)
    """Subscriptions: the share that renews each period. By default it is estimated from the dates."""
    period: Period = "month"
    """Subscriptions: how often the fee is paid."""

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.high_share + self.medium_share > 1 + 1e-9:
            raise ValueError("the high and medium shares add up to more than 1")
        if self.amount and (self.quantity or self.price):
            raise ValueError("give either the amount, or the quantity and the price")
        if self.holdout_from and not self.holdout:
            raise ValueError("a holdout date was given, but the holdout is switched off")
        if self.model == "subscription" and self.seasonal_index:
            raise ValueError("a seasonal index does not apply to subscriptions")
        if self.model != "subscription" and (self.end or self.retention is not None or self.period != "month"):
            raise ValueError("end dates, retention and period apply only to the subscription model")
        return self
