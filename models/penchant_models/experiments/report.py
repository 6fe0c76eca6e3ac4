"""What a plan, a readout, an analysis and a projection say. Shares and lifts are fractions: 0.2 is 20%."""

from datetime import date, datetime
from typing import Literal

from pydantic import Field

from penchant_models.config import Strict
from penchant_models.estimates import Estimate
from penchant_models.experiments.allocation import Group
from penchant_models.summary import counted

Verdict = Literal["ship", "stop", "keep going", "not enough data"]


class SampleRatio(Strict):
    p: float | None
    status: Literal["ok", "note", "alarm"]
    """An alarm withholds every verdict."""
    expected_shares: list[float]


class Effect(Strict):
    """An arm less the control. Every field is null where there is too little data."""

    difference: float | None = None
    low: float | None = None
    high: float | None = None
    lift: float | None = None
    """The difference as a share of the control's mean."""
    lift_low: float | None = None
    lift_high: float | None = None
    variance_removed: float | None = None
    """The share of the variance that the covariate explained."""


class Look(Effect):
    """The effect as it stood at the end of a day."""

    day: int
    """From 1. Days are 24 hours each, counted from the start."""
    visitors: int
    """In this arm and the control together."""
    bound: float | None = None
    """The standard errors on each side of the interval."""


class Comparison(Effect):
    arm: str
    metric: str
    is_rate: bool
    visitors: int
    mean: float | None
    control_visitors: int
    control_mean: float | None
    verdict: Verdict | None = None
    """Null if the test's verdict is withheld, and for every metric but the deciding one."""


class TestedComparison(Comparison):
    """A single look. The interval and `p_value` are this comparison's own; the verdict follows the adjusted one."""

    p_value: float | None = None
    adjusted_p_value: float | None = None
    """Corrected for the number of arms (Holm)."""


class ArmAgainstArm(TestedComparison):
    """Two arms beside each other, with `against` in the control's place. Its p-values are two-sided."""

    against: str


class MonitoredComparison(Comparison):
    """A comparison whose intervals hold for all days and all arms at once."""

    decided_on_day: int | None = None
    looks: list[Look]


class Slice(Comparison):
    """The effect among some visitors. With many slices, some will stand out by chance."""

    by: str
    level: str
    exploratory: Literal[True] = True


class Capped(Strict):
    """The visitors whose total of a metric was extreme, and counts as `cap`."""

    metric: str
    cap: float
    visitors: int
    largest: float

    def describe(self) -> str:
        return (
            f"Capped the {self.metric} of {counted(self.visitors, 'extreme visitor')} at {self.cap:,.10g}, by a rule "
            f"that is blind to the arm. The largest was {self.largest:,.2f}."
        )


class LeftOut(Strict):
    """What came from addresses that each spoke for too many visitors."""

    event_type: str | None
    """The type of the events that are left out; null if it is the visitors themselves."""
    addresses: int
    visitors: int

    def describe(self) -> str:
        what = f"the {self.event_type} events of " if self.event_type else ""
        where = "one address" if self.addresses == 1 else f"{self.addresses:,} addresses"
        return f"Left out {what}{counted(self.visitors, 'visitor')}, from {where} with more than a fair share."


class Result(Strict):
    metric: str
    control: str
    visitors: dict[str, int]
    """The count of each arm. In a test of days, these are days."""
    sample_ratio_p: float | None
    sample_ratio: SampleRatio
    confidence: float
    """The level of the two-sided intervals."""
    verdict: Verdict | None
    winner: str | None
    reason: str
    breakdown: list[Slice]
    capped: list[Capped] = Field(default_factory=list)


class Analysis(Result):
    """A finished test's table, looked at once."""

    unit: Literal["row", "visitor", "day"]
    comparisons: list[TestedComparison]
    between_arms: list[ArmAgainstArm]
    notes: list[str]


class Period(Strict):
    """How the new visitors of a stretch of time were shared out."""

    start: datetime
    visitors: int
    shares: dict[str, float]
    """The mean of their journalled chances."""


class Personalising(Strict):
    """A personal policy against the best single arm, over the visitors since it began, with its exploring counted."""

    visitors: int
    best_single_arm: str | None = None
    gain: Estimate | None = None
    """For each visitor. Null while there are too few."""
    pays: bool = False
    """Whether it has been shown to beat every single arm."""
    revenue: Estimate | None = None
    """What it has added to each visitor's revenue, against giving everybody the control."""
    groups: list[Group]


class Adapting(Strict):
    """What an allocation has done. Gains are the metric times its value, less costs, and hold at every look."""

    leader: str | None
    """The arm that has earned most from a visitor. Null while there is too little data."""
    leader_is_best: bool
    """Whether it has been shown to beat every other arm."""
    leader_gain: float | None
    """What to expect of it over the control for each visitor. It is shrunk, since the leader was picked for leading."""
    over_control: Estimate | None
    """In all, against giving everybody the control."""
    over_even_split: Estimate | None
    waiting: int
    """The visitors whose window is still open. No figure counts them yet."""
    shares: dict[str, float]
    """Of the visitors who come next."""
    harmful: list[str]
    """The arms that have been shown to do worse than the control."""
    stopped: dict[str, str]
    """The arms that the guardrail has stopped, each with the reason."""
    periods: list[Period]
    personalising: Personalising | None = None
    """Null until people are shown to differ."""


class Readout(Result):
    """A test that may be looked at any time."""

    method: Literal["sequential", "always_valid"]
    day: int
    """The day that the comparisons reach. A planned test's stop at its last whole day; `visitors` is up to now."""
    planned_days: int | None
    comparisons: list[MonitoredComparison]
    """On the deciding metric."""
    other_metrics: list[MonitoredComparison]
    left_out: list[LeftOut] = Field(default_factory=list)
    adapting: Adapting | None = None
    """Null for a fixed split."""

    @property
    def compared(self) -> int:
        """How many visitors, in all arms together, the comparisons cover."""
        return self.comparisons[0].control_visitors + sum(each.visitors for each in self.comparisons)


class Window(Strict):
    """What a test of this many days would see at full traffic."""

    days: int
    units: float | None
    mean: float
    sd: float | None


class HistoryDay(Strict):
    day: date
    visitors: float | None
    value: float
    anomalous: bool


class History(Strict):
    """The page before the test, without its anomalous days."""

    unit: Literal["visitor", "day"]
    is_rate: bool
    windows: list[Window]
    """The figures for 1 to 8 weeks. Returning visitors count once in each, so they do not grow in proportion."""
    daily_spread: float
    """The standard deviation of the daily figure, as a share of its mean. It is context, not an effect to plan for."""
    days: list[HistoryDay]


class Detectable(Strict):
    weeks: int
    units: int
    lift: float | None
    """The smallest that the test would find with the planned power. Null if there is none."""


class Plan(Strict):
    """Sizes are in `unit`s. Without a lift to find, they are null and `detectable` is the answer."""

    unit: Literal["visitor", "day"]
    method: Literal["sequential", "always_valid", "fixed"]
    is_rate: bool
    baseline: float
    sd: float
    mde: float | None
    alpha: float
    power: float
    per_arm: int | None = None
    """In the smallest arm, for the method planned."""
    per_arm_fixed: int | None = None
    """The same for a single look."""
    arms: list[int] = Field(default_factory=list)
    total: int | None = None
    weeks: int | None = None
    """Whole weeks, so that every weekday counts equally. Null if traffic is unknown or two years are not enough."""
    too_small: bool = False
    """There is too little traffic to find the lift within eight weeks."""
    detectable: list[Detectable]
    history: History | None
    notes: list[str] = Field(default_factory=list)


class Scenario(Strict):
    """Extra revenue after shipping, if the effect halves every `half_life_days`."""

    half_life_days: float
    months: list[Estimate]
    quarters: list[Estimate]
    year: Estimate


class Projection(Strict):
    arm: str
    source: Literal["test", "holdback"]
    per_visitor: Estimate
    daily_visitors: float
    """Those whom the arm would reach."""
    reach: float | None = 1
    """Their share of the page's visitors. Null if the journal no longer tells."""
    scenarios: list[Scenario]
    earned: Estimate | None = None
    """Since shipping, as the holdback measured it."""
    test_effect_left: float | None = None
    """The holdback's effect as a share of the test's."""
    notes: list[str] = Field(default_factory=list)
