"""What segmentation found. Shares, rates, precision and recall are measured on held-out rows, with 95% intervals."""

from penchant_models.audiences.report import Measure
from penchant_models.audiences.rule import Rule
from penchant_models.config import Strict


class Quantiles(Strict):
    p10: float
    p25: float
    p50: float
    p75: float
    p90: float


class CommonValue(Strict):
    value: str
    share: float
    """Of the segment."""
    overall_share: float
    """Of everyone."""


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
    """The features that move its score most."""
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

    @property
    def audiences(self) -> dict[str, Rule]:
        """The rules of the above-average segments, by name, unless the rule's own visitors buy less than average."""
        return {
            segment.name: segment.rule
            for segment in self.segments
            if segment.above_average and segment.rule and segment.audience and (segment.audience.lift or 0) > 1
        }
