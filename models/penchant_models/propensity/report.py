"""What training found out. Only aggregates: no figure or label describes one person.

Every `Estimate` is measured on rows that were held out from the trees that score them, and has a 95% interval.
"""

from collections.abc import Mapping
from typing import Self

from pydantic import Field

from penchant_models.config import Strict
from penchant_models.estimates import Estimate
from penchant_models.propensity import summary
from penchant_models.propensity.features import Kind
from penchant_models.report import Report
from penchant_models.segments.report import SegmentsReport
from penchant_models.summary import Bars, Figure

SHAP_TOLERANCE = 1e-4
"""In log-odds. XGBoost's own single-precision sums are good to about 1e-5."""


class Quality(Strict):
    auc: Estimate
    log_loss: Estimate
    calibration_error: Estimate
    """The mean gap between score and purchase rate, over ten equal bins."""


class Rival(Strict):
    """Another way to score the same held-out rows."""

    quality: Quality
    gain: Estimate
    """How much lower this model's log loss is than the rival's."""
    rows: int | None = None
    """How many rows the two were compared on. The first release did not record it."""


class GainsPoint(Strict):
    reach: float
    buyers: Estimate
    """The share of all buyers among the best-scored `reach` of visitors."""
    lift: Estimate


class CalibrationBin(Strict):
    share: float
    score: float
    rate: Estimate


class Bin(Strict):
    """A level, or a range of numbers, of one feature."""

    label: str
    share: float
    """The bin's share of the rows kept with the model, by weight."""
    rate: float
    """The purchase rate of those rows."""
    middle: float | None
    """The median value, for a range."""
    shap_mean: float
    shap_low: float
    shap_high: float
    """`shap_low` and `shap_high` are the 10th and 90th percentiles."""


class SwarmCell(Strict):
    """The rows with about one SHAP value and about one feature value."""

    shap: float
    percentile: float | None
    """Where the feature's value stands, from 0 to 1. None for a level or a missing value."""
    share: float


class FeatureReport(Strict):
    name: str
    kind: Kind
    shap_importance: Estimate
    """The mean absolute SHAP value, in log-odds."""
    permutation_importance: Estimate
    """The rise in log loss when the feature is shuffled."""
    cuts: tuple[float, ...]
    """For a number: `bins[i]` holds the values from `cuts[i - 1]` up to but not including `cuts[i]`."""
    bins: tuple[Bin, ...]
    """The ranges in order, or the commonest levels. This is both the dependence plot and the reference for drift."""
    other: Bin | None
    """The levels that are not in `bins`."""
    missing: Bin | None
    rare_share: float
    """The share of rows whose level the model pools as rare."""
    swarm: tuple[SwarmCell, ...]


class ScoreDistribution(Strict):
    effective_rows: float
    """How many rows of equal weight would say as much as the held-out ones."""
    mean: float
    cuts: tuple[float, ...]
    shares: tuple[float, ...]
    """`shares[i]` of the held-out rows, by weight, score from `cuts[i - 1]` up to but not including `cuts[i]`."""
    segments: dict[str, float]
    """Each segment's share of those rows."""


class GroupAudit(Strict):
    group: str
    rows: int
    share: float
    mean_score: Estimate
    rate: Estimate
    calibration_gap: Estimate
    """Mean score minus purchase rate: above zero, the model overrates the group."""
    calibration_error: Estimate
    audience_share: dict[str, float]
    """For each segment's audience, the share of its members who are in this group."""
    audience_reach: dict[str, float]
    """For each segment's audience, the share of this group who are in it."""


class GroupShare(Strict):
    """One group and one audience."""

    group: str
    of_everyone: float
    of_audience: Estimate
    reach: Estimate
    """The share of the group who are in the audience."""


class Proxy(Strict):
    feature: str
    association: float
    """Cramér's V with the sensitive column, from 0 (unrelated) to 1 (the same information)."""


class Audit(Strict):
    column: str
    groups: tuple[GroupAudit, ...]
    proxies: tuple[Proxy, ...]
    """The features that stand in for the column, strongest first."""


class SplitReport(Strict):
    method: str
    fit: int
    choose: int
    held_out: int
    cross_fitted: bool = False
    """Whether each quarter of the rows was held out in turn. Segments and audits still have `held_out` rows."""
    learned: int = Field(default_factory=lambda split: split["fit"] + split["choose"])
    """The rows that the served trees learned from."""

    @property
    def measured(self) -> int:
        """The rows on which the model's quality was measured."""
        return self.learned if self.cross_fitted else self.held_out


class PropensityReport(Report):
    """How well a propensity model scores held-out rows, what it leans on, and its segments."""

    target: str
    rows: int
    rate: float
    """The purchase rate of the rows that the model learned from."""
    rate_moved: bool = False
    """Whether the latest rows belied the trial's scores, so that the served trees favour recent rows."""
    split: SplitReport
    left_out: dict[str, str]
    """Column → why it is no feature."""
    questions: dict[str, str]
    """Feature → why to check that it is known before the purchase."""
    notes: tuple[str, ...]
    trees: int
    depth: int
    quality: Quality
    base_rate: Rival
    logistic_regression: Rival
    previous: Rival | None
    """The version being replaced, if there is one and the data has its features."""
    shap_error: float
    """The largest difference found between the compiled SHAP values and the shap package's."""
    gains: tuple[GainsPoint, ...]
    calibration: tuple[CalibrationBin, ...]
    features: tuple[FeatureReport, ...]
    """The features, by falling SHAP importance."""
    scores: ScoreDistribution
    segments: SegmentsReport
    audits: tuple[Audit, ...]

    @property
    def measured_rate(self) -> float:
        """The purchase rate of the rows on which the model's quality was measured."""
        return sum(tenth.share * tenth.rate.value for tenth in self.calibration)

    def retitled(self, titles: Mapping[str, str]) -> Self:
        segments = [
            each.model_copy(update={"title": titles.get(each.name, each.title)}) for each in self.segments.segments
        ]
        return self.model_copy(update={"segments": self.segments.model_copy(update={"segments": tuple(segments)})})

    @property
    def shap_agrees(self) -> bool:
        return self.shap_error <= SHAP_TOLERANCE

    headline, summarise = summary.headline, summary.summarise

    def bars(self) -> Bars:
        return Bars("Mean |SHAP|", [(each.name, each.shap_importance.value) for each in self.features[:12]], ".3f")

    def remarks(self) -> tuple[str, ...]:
        return self.notes

    def in_a_line(self) -> str:
        return f"AUC {self.quality.auc.value:.3f}; the best 10% buy {self.gains[9].lift.value:.1f}× as often"

    def main_figure(self) -> Figure:
        return Figure("AUC", self.quality.auc, of_guessing=0.5)
