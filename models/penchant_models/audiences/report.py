"""How a rule does on held-out rows. Intervals are 95%, and a figure is null where no row gives it."""

from penchant_models.audiences.rule import Rule
from penchant_models.config import Strict


class Measure(Strict):
    """One group of held-out rows against all of them."""

    rows: int
    """Held-out rows in the group."""
    reach: float
    """The group's share of visitors."""
    reach_low: float
    reach_high: float
    rate: float | None
    """The share of the group who buy."""
    rate_low: float | None
    rate_high: float | None
    lift: float | None
    """The group's rate over everyone's."""
    lift_low: float | None
    lift_high: float | None

    @property
    def above_average(self) -> bool:
        return self.lift_low is not None and self.lift_low > 1


class CurvePoint(Strict):
    """The held-out visitors whom the model scores highest."""

    reach: float
    rate: float
    lift: float


class AudienceReport(Measure):
    """A rule, measured beside the model that it stands in for."""

    rule: Rule
    description: str
    held_out_rows: int
    base_rate: float
    """The share of all held-out visitors who buy."""
    model_lift: float | None
    """The lift of the model's own top scores at the same reach."""
    lift_kept: float | None
    """The rule's lift above 1, as a share of the model's."""
    curve: tuple[CurvePoint, ...]
    """The model's top 1%, 2% and so on."""
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        lift = "" if self.lift is None else f", who buy {self.lift:.2f} times as often as the average"
        return f"<Audience of {self.reach:.1%} of held-out visitors{lift}: {self.description}>"

    __str__ = __repr__
