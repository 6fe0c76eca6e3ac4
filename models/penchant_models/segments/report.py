"""What segmentation found. Shares, rates, precision and recall are measured on held-out rows, with 95% intervals."""

from pydantic import field_validator

from penchant_models.audiences.report import Measure
from penchant_models.audiences.rule import Rule
from penchant_models.config import Strict
from penchant_models.segments.titles import fresh_title


class Quantiles(Strict):
    p10: float
    p25: float
    p50: float
    p75: float
    p90: float


class CommonValue(Strict):
    value: str
    share: float
    """The share of the segment."""
    overall_share: float
    """The share of everyone."""


class FeatureProfile(Strict):
    """One feature within one segment: a mean and quantiles for a number, the commonest values for a category."""

    feature: str
    contribution: float
    """The segment's mean SHAP value."""
    missing_share: float
    mean: float | None = None
    overall_mean: float | None = None
    quantiles: Quantiles | None = None
    commonest: tuple[CommonValue, ...] = ()


class Segment(Strict):
    name: str
    """What decisions, rules and audiences call it."""
    title: str = ""
    """What people call it. A report gives one to each of its segments that has none."""
    rows: int
    """Held-out rows in the segment."""
    share: float
    rate: float | None
    """Null if no held-out row falls in the segment."""
    rate_low: float | None
    rate_high: float | None
    lift: float | None
    above_average: bool
    """Whether it buys more than everyone else, beyond chance, allowing for the number of segments compared."""
    features: tuple[FeatureProfile, ...]
    """The features that move its score most, and any others that its rule tests."""
    rule: Rule | None
    """A short rule that comes close to the segment; null if there is none."""
    description: str
    precision: float | None
    """The share of the rule's visitors who are in the segment."""
    recall: float | None
    """The share of the segment that the rule selects."""
    audience: Measure | None
    """How the rule's own visitors do."""


class Candidate(Strict):
    """One number of segments that was tried."""

    segments: int
    stability: float
    """The mean adjusted Rand index between clusterings of separate samples: 1 is the same, 0 is chance."""
    explained: float
    """The share of the SHAP values' variance that lies between segments."""
    score_explained: float
    """The same for their sum, which sets the score."""


class SegmentsReport(Strict):
    segments: tuple[Segment, ...]
    """Highest rate first."""
    base_rate: float
    stability: float
    candidates: tuple[Candidate, ...]

    @field_validator("segments")
    @classmethod
    def _with_titles(cls, segments: tuple[Segment, ...]) -> tuple[Segment, ...]:
        titles = [segment.title or ("Everyone" if len(segments) == 1 else "") for segment in segments]
        for place, segment in enumerate(segments):
            strongest = [profile.feature for profile in segment.features]
            others = [other.rule for other in segments if other.rule and other is not segment]
            titles[place] = titles[place] or fresh_title(segment.rule, strongest, titles, others)
        return tuple(each.model_copy(update={"title": title}) for each, title in zip(segments, titles, strict=True))

    @property
    def audiences(self) -> dict[str, Rule]:
        """The rules of the above-average segments, by name, unless the rule's own visitors buy less than average."""
        return {
            segment.name: segment.rule
            for segment in self.segments
            if segment.above_average and segment.rule and segment.audience and (segment.audience.lift or 0) > 1
        }
