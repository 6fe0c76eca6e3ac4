"""An experiment: how it is designed, how far it has got, and which arm it gives a visitor."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cached_property
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AwareDatetime, Field, StringConstraints, model_validator

from penchant.domain.events import EventType
from penchant.domain.names import Name
from penchant.domain.placements import Content, Description, Experience, OfferRules, refuse_repeats
from penchant_models.config import Strict
from penchant_models.experiments.allocation import Learned, draw, floored
from penchant_models.experiments.assignment import BUCKETS, bands, bucket
from penchant_models.experiments.config import MAX_ARMS, Monitoring, Weight
from penchant_models.experiments.policy import Facts, Policy
from penchant_models.values import as_number

TEST, HOLDBACK = 0, 1
"""An experiment's two phases. A visitor has a first exposure in each."""
POLICY = "personal policy"
"""What the winner is called if it is not one arm."""
MAX_COVARIATE = 1e12
WELCOME_EVENTS = ("purchase", "cart", "click", "view")
"""A guardrail on one of these watches for a fall, and on any other event for a rise."""

State = Literal["draft", "running", "stopped", "shipped"]
Traffic = Annotated[float, Field(ge=0.01, le=1)]
Experiences = tuple[Experience, ...]


class Arm(Strict):
    """What some of the visitors get. With neither content nor offers, it is the usual page."""

    name: Name
    weight: Weight = 1
    content: Content | None = None
    """Replaces the content of the experience that the visitor would have had."""
    offers: OfferRules | None = None
    """Replaces its offers."""
    cost: float = Field(0, ge=-1e12, le=1e12)
    """What it costs for each visitor who gets it, in the money of the experiment's `value`."""

    @property
    def changes_the_page(self) -> bool:
        return self.content is not None or self.offers is not None


class Setup(Monitoring):
    """Where an experiment runs, and how it is judged."""

    placement: Name = Field(title="NAME")
    """The placement whose visitors are split."""
    audience: Name | None = Field(None, title="NAME")
    """Only its members are enrolled."""
    traffic: Traffic = 1
    """The share of visitors enrolled. It can be raised while the test runs."""
    metric: EventType = "conversion"
    """What decides: `conversion`, `revenue`, an event type (who sent one), `count:TYPE` or `value:TYPE`."""
    also: tuple[EventType, ...] = Field((), max_length=5)
    """Further metrics to show. Conversion and revenue always are."""
    covariate: Annotated[str, StringConstraints(min_length=1, max_length=200)] | None = None
    """A numeric feature or fact, such as `score.bags`. Its value at first exposure narrows the intervals (CUPED)."""
    allocation: Literal["fixed", "best", "personal"] = "fixed"
    """`fixed` keeps the split. `best` moves new visitors to the winning arms, and `personal` each to their own."""
    window_hours: float = Field(6, ge=0, le=24 * 90)
    """How long after exposure an outcome is waited for, before the visitor teaches the allocation."""
    guard: EventType | None = Field(None, title="METRIC")
    """A metric, such as `cancellations`. An arm that is shown to worsen it is stopped."""
    value: float = Field(1, gt=0, le=1e12)
    """What one unit of the metric is worth, beside the arms' costs."""
    description: Description = ""
    """The hypothesis, in a sentence or two."""


class Design(Setup):
    """All that an analyst decides about an experiment."""

    name: Name
    arms: tuple[Arm, ...] = Field(min_length=2, max_length=MAX_ARMS)
    """The first is the control."""

    @model_validator(mode="after")
    def _every_arm_is_open(self) -> Self:
        refuse_repeats("arms", (arm.name for arm in self.arms))
        if self.allocation == "personal" and any(arm.name == POLICY for arm in self.arms):
            raise ValueError(f"no arm may be named {POLICY!r}, which stands for them all together")
        for arm, band in zip(self.arms, bands(self.weights, self.traffic), strict=True):
            if not band:
                raise ValueError(f"arm {arm.name!r} would get no visitors: raise its weight or the traffic")
        return self

    @property
    def weights(self) -> list[float]:
        return [arm.weight for arm in self.arms]

    @property
    def metrics(self) -> list[str]:
        """Every metric that is measured, the deciding one first."""
        return list(dict.fromkeys((self.metric, "conversion", "revenue", *self.also, *filter(None, [self.guard]))))

    @property
    def worth(self) -> float:
        """What one more unit of the deciding metric gains."""
        return -self.value if self.lower_is_better else self.value

    @property
    def adapts(self) -> bool:
        return self.allocation != "fixed"


class Metric(NamedTuple):
    """What is measured of each visitor: whether they sent an event of a type, how many, or their total value."""

    event_type: str
    measure: Literal["any", "count", "value"]

    @classmethod
    def named(cls, name: str) -> Self:
        prefix, _, event_type = name.partition(":")
        if event_type and prefix in ("count", "value"):
            return cls(event_type, "count" if prefix == "count" else "value")
        if name in ("conversion", "revenue"):
            return cls("purchase", "value" if name == "revenue" else "any")
        return cls(name, "any")


class RampStep(Strict):
    """The traffic share from a moment on."""

    at: AwareDatetime
    traffic: Traffic


class Shipment(Strict):
    """What a test wrote into its placement. Its holdback is a share of visitors who stay on the page as it was."""

    winner: Name
    holdback: float
    at: AwareDatetime
    ended_at: AwareDatetime | None = None
    """When the holdback ended, if it has."""
    policy: Policy | None = None
    """Set if the winner is a personal policy and not one arm."""
    turn: int = 0
    """Its place in the order in which ships were written into the placement."""
    before: Experiences = ()
    """The placement's experiences as they were, which the holdback goes on getting."""
    after: Experiences = ()
    """Its experiences as the ship left them."""
    kept: tuple[Name, ...] = ()
    """Once it is withdrawn, the experiences that had been edited since, and so stayed as they were."""


class Assignment(NamedTuple):
    arm: Arm
    position: int
    """The arm's place in the experiment's list."""
    bucket: int
    phase: int
    chances: Sequence[float] | None = None
    """Each arm's chance when the visitor first came. None if the split is fixed."""


class Kept(NamedTuple):
    """What an experiment that adapts must remember of a visitor."""

    position: int
    chances: Sequence[float]


class Exposure(NamedTuple):
    """A visitor was given an arm. Only the first of each phase is kept, so nothing in it is an effect of the arm."""

    experiment_id: int
    phase: int
    visitor_id: str
    arm: int
    bucket: int
    at: datetime
    segment: str | None
    value_bin: str | None
    covariate: float | None
    address_hash: str | None = None
    """The hashed address of the browser which asked; None if a back end did."""
    groups: dict[str, str | None] | None = None
    """The visitor's segment or value bin in each model. `segment` and `value_bin` are those of the main models."""
    chances: Sequence[float] | None = None
    """Each arm's chance at this exposure. None if the split is fixed."""
    facts: Facts | None = None
    """What a personal allocation knew of the visitor. It is kept for as long as their decision."""


class Bounds(Strict):
    """What a readout leaves out or caps, so that no one visitor or address decides it. Addresses are hashes."""

    enrolling: list[str] = Field(default_factory=list)
    """The addresses whose visitors are left out."""
    reporting: dict[str, list[str]] = Field(default_factory=dict)
    """For each type of event, the addresses whose events are left out."""
    caps: dict[str, float] = Field(default_factory=dict)
    """For each metric, the most that one visitor's total counts for."""


class Experiment(Design):
    """A stored experiment."""

    id: int
    """Never reused. With the client code it salts the hash, so experiments assign independently."""
    client_code: str
    state: State = "draft"
    ramp: tuple[RampStep, ...] = ()
    """The start, and each rise in traffic."""
    ended_at: AwareDatetime | None = None
    """When the test was stopped or shipped."""
    shipment: Shipment | None = None
    learned: Learned | None = None
    """The latest update of the allocation and the guardrail."""

    @property
    def phase(self) -> int:
        return TEST if self.shipment is None else HOLDBACK

    @property
    def planned_end(self) -> datetime | None:
        """From then on a test that has started neither enrols nor counts anybody."""
        return self.ramp[0].at + timedelta(self.planned_days) if self.ramp and self.planned_days else None

    def is_overdue(self, now: datetime) -> bool:
        """Whether it has reached its planned end, and waits to be shipped or stopped."""
        return self.state == "running" and self.planned_end is not None and now >= self.planned_end

    @property
    def as_set(self) -> Self:
        """Without what servers change by themselves, which must not make a user's copy stale."""
        return self.model_copy(update={"learned": None})

    def period(self, phase: int) -> tuple[datetime, datetime | None]:
        """When a phase that has begun started, and when it ended."""
        if phase == HOLDBACK and self.shipment:
            return self.shipment.at, self.shipment.ended_at
        return self.ramp[0].at, self.ended_at

    def openings(self, phase: int) -> list[dict[int, range]]:
        """The open buckets of each arm's position, after each step of a phase."""
        if phase == HOLDBACK and self.shipment:
            # The control's band starts at bucket 0, so those held back have never seen the winner.
            held, names = round(self.shipment.holdback * BUCKETS), [arm.name for arm in self.sides]
            return [{0: range(held), names.index(self.shipment.winner): range(held, BUCKETS)}]
        return [dict(enumerate(bands(self.weights, step.traffic))) for step in self.ramp]

    def changed(self, **fields: object) -> "Experiment":
        """Unlike `model_copy`, this checks the result and keeps no cached bands."""
        return Experiment.model_validate(self.model_dump() | fields)

    @property
    def frozen(self) -> Experiences:
        """The page that the holdback of a shipped test gets, for as long as it lasts."""
        return self.shipment.before if self.shipment and self.shipment.ended_at is None else ()

    @cached_property
    def sides(self) -> tuple[Arm, ...]:
        """What each position stands for: the arms, and after them a personal policy that was shipped."""
        return (*self.arms, Arm(name=POLICY)) if self.shipment and self.shipment.policy else self.arms

    @cached_property
    def open_bands(self) -> tuple[tuple[int, range], ...]:
        """The buckets that enrol now, each run with its arm's position. Empty when nobody is being enrolled."""
        if self.state == "running":
            return tuple(enumerate(bands(self.weights, self.traffic)))
        if self.shipment is None or self.shipment.ended_at is not None:
            return ()
        return tuple(self.openings(HOLDBACK)[0].items())

    @cached_property
    def draws(self) -> bool:
        """Whether arms are now drawn by chances that move, so that each visitor's must be remembered."""
        return self.adapts and self.state == "running"

    @property
    def learns(self) -> bool:
        """Whether there is an allocation to update or a guardrail to watch."""
        return self.state == "running" and (self.adapts or self.guard is not None)

    @cached_property
    def tag(self) -> str:
        """Names the experiment in Redis. The id alone would be met again after the database is replaced."""
        return f"arms-{self.id}-{self.ramp[0].at.timestamp():.0f}"

    @cached_property
    def is_open(self) -> tuple[bool, ...]:
        """For each arm, whether the guardrail still allows it."""
        return tuple(not self.learned or arm.name not in self.learned.stopped for arm in self.arms)

    @property
    def policy(self) -> Policy | None:
        """The personal policy, once people have been shown to differ."""
        return self.learned.policy if self.learned else None

    @cached_property
    def shares(self) -> tuple[float, ...]:
        """Each arm's share of the visitors who are enrolled next."""
        if self.adapts and self.learned:
            return tuple(self.learned.shares[arm.name] for arm in self.arms)
        return tuple(weight / sum(self.weights) for weight in self.weights)

    def chances(self, facts: Facts) -> Sequence[float]:
        """Each arm's chance for a new visitor."""
        return floored(policy.odds(facts), self.is_open) if (policy := self.policy) else self.shares

    def enrol(self, visitor_id: str | None, facts: Facts | None = None, kept: Kept | None = None) -> Assignment | None:
        """The bands say who is enrolled. Where arms are drawn, a second hash draws one unless it was `kept`."""
        if visitor_id is None or not self.open_bands:
            return None
        number = bucket(self.client_code, self.id, visitor_id)
        for position, band in self.open_bands:
            if number in band and self.draws:
                arm, chances = kept or self._drawn(visitor_id, facts or {})
                return Assignment(self.arms[arm], arm, number, TEST, chances) if self.is_open[arm] else None
            if number in band:
                return Assignment(self.sides[position], position, number, self.phase)
        return None

    def _drawn(self, visitor_id: str, facts: Facts) -> Kept:
        chances = self.chances(facts)
        return Kept(draw(chances, bucket(self.client_code, -self.id, visitor_id)), chances)

    def exposure(
        self,
        assignment: Assignment,
        visitor_id: str,
        at: datetime,
        segment: str | None = None,
        value_bin: str | None = None,
        covariate: object = None,
        address_hash: str | None = None,
        groups: dict[str, str | None] | None = None,
        facts: Facts | None = None,
    ) -> Exposure:
        _, position, number, phase, chances = assignment
        learnable = _single_values(facts) if facts and chances and self.allocation == "personal" else None
        known = segment, value_bin, _usable(covariate), address_hash, groups, chances, learnable
        return Exposure(self.id, phase, visitor_id, position, number, at, *known)


def _single_values(facts: Facts) -> Facts:
    return {name: value for name, value in facts.items() if value is not None and type(value) is not list}


def _usable(covariate: object) -> float | None:
    """The covariate as a number whose square can neither overflow nor underflow in SQL."""
    try:
        number = as_number(covariate)
    except ValueError:
        return None
    return round(number, 9) if number is not None and abs(number) <= MAX_COVARIATE else None
