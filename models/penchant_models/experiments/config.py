"""The choices behind a plan, a readout, the analysis of a file and a projection."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from penchant_models.config import Strict

MAX_ARMS = 20
MAX_DAYS = 730
PLANNED_WEEKS = 8
"""Beyond this, so many visitors have lost their id that a test is no longer worth planning."""

Weight = Annotated[float, Field(gt=0, le=1e12)]


def _split(weights: object) -> object:
    if isinstance(weights, list) and len(weights) == 1 and isinstance(weights[0], str):
        return weights[0].replace("/", ",").split(",")
    return weights


class Hypothesis(Strict):
    """How much evidence a verdict needs."""

    alpha: float = Field(0.05, ge=0.0001, le=0.25)
    """The accepted chance of a false verdict, over all arms and all looks together."""

    one_sided: bool = False
    """Spend all of alpha on finding a gain. This needs fewer visitors."""

    def tail(self, comparisons: int) -> float:
        """The chance allowed on each side of each comparison with the control (Bonferroni)."""
        return self.alpha / comparisons / (1 if self.one_sided else 2)


class Monitoring(Hypothesis):
    """How a running test is judged."""

    planned_days: int | None = Field(None, ge=1, le=MAX_DAYS)
    """The planned length, for group-sequential bounds. Without it the test is always-valid and has no end."""

    expected_visitors: int = Field(20_000, ge=100, le=10**10)
    """For a test without an end: the number of visitors at which its bound should be tightest."""

    lower_is_better: bool = False
    """For a deciding metric such as cancellations."""


class PlanConfig(Hypothesis):
    """What a test should be able to find, and what is known about the page beforehand."""

    baseline: float | None = Field(None, gt=0, le=1e12)
    """Today's conversion rate (0.05), or with a standard deviation today's mean per visitor or per day."""

    sd: float | None = Field(None, gt=0, le=1e12)
    """The standard deviation of a continuous metric, such as revenue per visitor."""

    mde: float | None = Field(None, ge=-0.99, le=100)
    """The smallest lift worth finding, relative to the baseline: 0.2 means 0.05 → 0.06."""

    power: float = Field(0.8, ge=0.5, le=0.999)
    """The chance of finding that lift if it is there."""

    weights: Annotated[tuple[Weight, ...], BeforeValidator(_split)] = Field((1, 1), min_length=2, max_length=MAX_ARMS)
    """The split among the arms, control first, such as 90,10."""

    daily_visitors: float | None = Field(None, gt=0, le=1e12)
    """The page's new visitors a day, from which the number of weeks follows."""

    traffic: float = Field(1, gt=0, le=1)
    """The share of those visitors that the test will enrol."""

    method: Literal["sequential", "always_valid", "fixed"] = "sequential"
    """How it will be read: daily until a planned end, daily with no end, or once."""

    unit: Literal["visitor", "day"] = "visitor"
    """What is randomised. A test of days is sized in days and read once."""


class HistoryColumns(Strict):
    """The columns of a history, as far as the user has named them."""

    date: str | None = Field(None, title="COL")
    """The day of each row of the history."""

    metric: str | None = Field(None, max_length=200, title="COL")
    """The outcome: a flag, an amount or, with a row per day, the day's total. From the journal, a metric's name."""

    visitor: str | None = Field(None, title="COL")
    """The visitor's id, when a visitor can have several rows."""

    visitors: str | None = Field(None, title="COL")
    """The number of visitors, when each row is a day."""


class HistoryConfig(HistoryColumns):
    """The columns from which a plan takes its baseline, variance and traffic."""

    date: str
    metric: str


class AnalysisConfig(Hypothesis):
    """The columns of a finished test's table."""

    arm: str = Field(title="COL")
    """The column that names each row's arm."""

    control: str = Field(title="VALUE")
    """The arm with which the others are compared."""

    metric: str = Field(title="COL")
    """The outcome: a flag or an amount."""

    visitor: str | None = Field(None, title="COL")
    """The id that was randomised. Its rows count as one: amounts are added, and any true flag converts."""

    day: str | None = Field(None, title="COL")
    """The date, if whole days were randomised. A day counts as one: amounts are added and flags become a rate."""

    covariate: str | None = Field(None, title="COL")
    """A number known before the test that predicts the outcome. It narrows the interval (CUPED)."""

    by: tuple[str, ...] = Field((), max_length=10, title="COL")
    """Columns by which to break the result down, a number of many values in fifths. Such results are exploratory."""

    weights: dict[str, Weight] = Field(default_factory=dict)
    """The intended split, such as control=90 and treatment=10. The default is an equal one."""

    lower_is_better: bool = False
    """For outcomes such as cancellations."""

    cap: bool = True
    """Cap the few visitors whose amount lies far beyond all others', whatever their arm."""


class ProjectionConfig(Strict):
    """What a projection assumes."""

    daily_visitors: float | None = Field(None, gt=0, le=1e12)
    """The page's new visitors a day, as in a plan. The default is what the test saw."""

    half_lives_days: tuple[Annotated[float, Field(ge=1, le=36_500)], ...] = Field(
        (365, 180, 60), min_length=1, max_length=10
    )
    """The scenarios: in each, the effect halves in this many days."""
