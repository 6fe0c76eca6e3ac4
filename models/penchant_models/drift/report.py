"""Live sessions against training. Only aggregates."""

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


class DriftReport(Strict):
    sessions: int
    """With too few, nothing is compared, and the notes say so."""
    features: tuple[FeatureDrift, ...] = ()
    """The features, by falling importance."""
    scores: Shift | None = None
    segments: Shift | None = None
    conversion: tuple[Conversion, ...] = ()
    """All sessions first, then each segment."""
    alarms: tuple[str, ...] = ()
    """A sentence for each thing that has drifted and matters."""
    notes: tuple[str, ...] = ()
