"""What an uplift model found. Every measured figure is from predictions that were blind to the rows measured."""

import math
from collections.abc import Iterable
from typing import Literal, TypeAlias

from pydantic import JsonValue

from penchant_models.audiences.rule import Rule
from penchant_models.config import Strict
from penchant_models.estimates import Estimate
from penchant_models.report import Report
from penchant_models.segments.report import FeatureProfile
from penchant_models.summary import Block, Figure
from penchant_models.uplift import summary

Response: TypeAlias = Literal["won over", "buy anyway", "unmoved", "put off"]


class ArmReport(Strict):
    name: str
    rows: int
    mean: float
    """The arm's mean of the metric."""
    cost: float
    effect: Estimate | None
    """On the metric, over the control."""


class Policy(Strict):
    """A way of giving out the arms. Money is for 1,000 visitors, after costs."""

    name: Literal["nobody", "everybody", "likeliest", "model", "rule"]
    arm: str | None
    """The one arm that it gives, if it gives only one."""
    treated: float
    """The share of visitors who get another arm than the control."""
    earns: Estimate
    gain: Estimate
    """Over giving everybody the control."""


class RuleReport(Strict):
    """A readable rule for who gets an arm. Money is for 1,000 visitors, after costs."""

    rule: Rule
    description: str
    arm: str
    reach: float
    gain: Estimate
    """Over giving everybody the control."""
    over_everybody: Estimate
    """Over giving everybody the arm."""


class GainPoint(Strict):
    """The gain for 1,000 visitors if a share of them is treated: those with the most to gain, or the likeliest."""

    share: float
    model: Estimate
    likeliest: float


class Tenth(Strict):
    """A tenth of the visitors by an arm's predicted effect, from the greatest."""

    arm: str
    tenth: int
    predicted: float
    measured: Estimate


class Driver(Strict):
    feature: str
    importance: float
    """The mean size of its SHAP value, in the metric's unit."""


class UpliftSegment(Strict):
    name: str
    response: Response
    share: float
    arm: str
    """The arm, apart from the control, that is predicted to gain most here."""
    untreated: float
    """The metric's mean under the control."""
    effect: Estimate
    """The effect of that arm on the metric."""
    gain: Estimate
    """The gain of that arm, for 1,000 members and after its cost."""
    rule: Rule | None
    description: str
    features: tuple[FeatureProfile, ...]


class UpliftReport(Report):
    """Whether effects differ between visitors, and what each way of giving out the arms would earn."""

    metric: str
    rows: int
    value: float
    visitors_per_day: float | None
    arms: tuple[ArmReport, ...]
    """The control first."""
    left_out: dict[str, str]
    notes: tuple[str, ...]
    evidence: float
    """In standard errors: how plainly visitors with a greater predicted effect show a greater effect."""
    effects_differ: bool
    best_single_arm: str
    """The one that earns most if everybody gets it, which may be the control."""
    policies: tuple[Policy, ...]
    over_best_single_arm: Estimate
    """What the model adds to that, for 1,000 visitors."""
    qini: Estimate
    """The mean height of the gain curve above its diagonal."""
    rule: RuleReport | None
    curve: tuple[GainPoint, ...]
    tenths: tuple[Tenth, ...]
    drivers: tuple[Driver, ...]
    segments: tuple[UpliftSegment, ...]

    @property
    def audiences(self) -> dict[str, Rule]:
        """Each segment's readable rule."""
        return {segment.name: segment.rule for segment in self.segments if segment.rule}

    @property
    def verdict(self) -> str:
        """The answer to "is targeting worth it?"."""
        return summary.verdict(self)

    @property
    def likeliest(self) -> str:
        """What to call those whom a propensity model would pick."""
        return "The likeliest buyers" if self.value > 0 else "Those most at risk"

    @property
    def effect_format(self) -> str:
        """Enough decimals to show two digits of the margin of the first arm's effect."""
        effect = self.arms[1].effect
        margin = effect.high - effect.value if effect else 0
        return f"z,.{max(0, 1 - math.floor(math.log10(margin or 1)))}f"

    def headline(self) -> dict[str, JsonValue]:
        return self.model_dump(mode="json", exclude={"curve", "notes"}) | {"verdict": self.verdict}

    def summarise(self) -> Iterable[Block]:
        return summary.summarise(self)

    def remarks(self) -> tuple[str, ...]:
        return self.notes

    def in_a_line(self) -> str:
        return summary.in_a_line(self)

    def main_figure(self) -> Figure:
        return Figure("Qini", self.qini)
