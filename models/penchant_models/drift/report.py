"""Live sessions against training. Only aggregates."""

from collections.abc import Mapping
from typing import Self

from pydantic import Field

from penchant_models.config import Strict
from penchant_models.estimates import Estimate

MIN_SESSIONS = 200


class Share(Strict):
    label: str
    training: float
    live: float


class Shift(Strict):
    """One distribution, then and now."""

    shares: tuple[Share, ...]
    psi: float
    """The population stability index: 0 for equal shares. By custom 0.1 is a moderate shift and 0.25 a large one."""
    noise: float
    """The index that chance alone would exceed once in a thousand times, on this many rows."""
    drifted: bool


class FeatureDrift(Shift):
    name: str
    importance: float
    """Its share of all the features' mean absolute SHAP values."""
    relied_on: bool
    """Only such a feature raises an alarm."""
    missing: Share
    unknown: Share
    """Levels that the model did not see often enough to learn."""
    never_sent: bool


class Conversion(Strict):
    segment: str | None
    """None for all sessions together."""
    sessions: int
    """The sessions that were not targeted, and whose window has closed."""
    training: float
    expected: float
    """The mean score of these sessions."""
    live: Estimate
    drifted: bool


class Unsegmented(Strict):
    """The settled sessions that count among all, but in no segment's row."""

    sessions: int
    expected: float
    live: Estimate


class DriftReport(Strict):
    sessions: int
    """With too few, nothing is compared, and the notes say so."""
    features: tuple[FeatureDrift, ...] = ()
    """The features, by falling importance."""
    scores: Shift | None = None
    segments: Shift | None = None
    conversion: tuple[Conversion, ...] = ()
    """All sessions first, then each segment."""
    unsegmented: Unsegmented | None = Field(None, exclude_if=lambda rest: rest is None)
    alarms: tuple[str, ...] = ()
    """A sentence for each thing that has drifted and matters."""
    notes: tuple[str, ...] = ()

    def titled(self, titles: Mapping[str, str]) -> Self:
        """The report as people read it, with each segment's title in place of its name."""
        if not self.segments:
            return self
        shares = tuple(
            each.model_copy(update={"label": titles.get(each.label, each.label)}) for each in self.segments.shares
        )
        rates = tuple(
            each.model_copy(update={"segment": titles.get(each.segment or "", each.segment)})
            for each in self.conversion
        )
        return self.model_copy(
            update={"segments": self.segments.model_copy(update={"shares": shares}), "conversion": rates}
        )
