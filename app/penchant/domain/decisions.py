"""What a page asks, and what it is answered.

The answer is made of typed dictionaries, which become JSON without a pass through Pydantic.
"""

import math
from collections.abc import Callable
from typing import Annotated, Literal, NotRequired, Self, TypeAlias

from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    PlainValidator,
    StrictBool,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

from penchant.domain.filters import OF_CART, ItemFilter
from penchant_models.config import Strict
from penchant_models.values import Value, as_id, fold

MAX_ID = 200
MAX_FEATURES = 500
MAX_TEXT = 5000
MAX_ITEMS = 2000
MAX_OFFERS = 100
MAX_SLOTS = 50
MAX_WHOLE_NUMBER = 2**53
SERVED_FACTS = ("score.", "segment.", "cart.", "session.", "customer.", "uplift.")
FACT_PREFIXES = (*SERVED_FACTS, "$")
"""Names that begin so are Penchant's own, so that a page cannot pose as a valued customer by sending a feature."""


def _id_text(value: object) -> object:
    if isinstance(value, str):
        return as_id(value) or None
    if type(value) is int or (type(value) is float and value.is_integer() and abs(value) <= MAX_WHOLE_NUMBER):
        return str(int(value))
    return value


def names_nothing(text: str) -> bool:
    """Whether this is what a program writes when it turns a missing value into text."""
    return text.lower() in ("null", "undefined", "none", "nan", "[object object]")


def _optional_id_text(value: object) -> object:
    text = _id_text(value)
    return None if isinstance(text, str) and names_nothing(text) else text


def _feature_value(value: object) -> Value:
    if isinstance(value, str):
        if len(value) > MAX_TEXT or "\0" in value:
            raise ValueError(f"text may be {MAX_TEXT:,} characters long, and may not hold a NUL character")
    elif isinstance(value, int):
        if abs(value) > MAX_WHOLE_NUMBER:
            raise ValueError(f"a whole number past {MAX_WHOLE_NUMBER:,} loses digits; send it as text")
    elif isinstance(value, float):
        if abs(value) >= 1e308:
            raise ValueError("a number must be finite, and under 1e308")
        return None if math.isnan(value) else value
    elif value is not None:
        raise ValueError("a feature is text, a number, true, false or null")
    return value


def null_means(empty: Callable[[], object]) -> BeforeValidator:
    """Many JSON libraries write an unset list, map or flag as null."""
    return BeforeValidator(lambda value: empty() if value is None else value)


Name: TypeAlias = Annotated[str, StringConstraints(min_length=1, max_length=MAX_ID, pattern=r"^[^\x00-\x1f]*$")]
Id: TypeAlias = Annotated[Name, BeforeValidator(_id_text, json_schema_input_type=Name | int)]
"""Text as `values.as_id` spells it. A whole number stands for its digits."""
OptionalId: TypeAlias = Annotated[
    Name | None, BeforeValidator(_optional_id_text, json_schema_input_type=str | int | None)
]
"""As `Id`, and blank, `null` or `undefined` means none: visitors must not all become one person."""
OptionalSessionId: TypeAlias = Annotated[
    Name | None, BeforeValidator(_id_text, json_schema_input_type=str | int | None)
]
"""Whatever a decision takes as a session's id, or blank for none."""
Items: TypeAlias = Annotated[list[Id], Field(max_length=MAX_ITEMS, fail_fast=True)]
FeatureValue: TypeAlias = Annotated[Value, PlainValidator(_feature_value, json_schema_input_type=Value)]
Step: TypeAlias = Annotated[int, Field(ge=-1_000_000, le=1_000_000)]


class Visit(Strict):
    """What decision requests and events have in common: who the visitor is, and what the page knows of them."""

    visitor_id: OptionalId = None
    """One browser. Experiments enrol only visitors who have one."""
    customer_id: OptionalId = None
    """One known person. Ignored from a browser key, which sends `customer_token`."""
    customer_token: Annotated[str, Field(max_length=4096)] | None = None
    """A JSON Web Token from the shop's back end, with the customer's id in `sub`."""
    consent: StrictBool | None = None
    """Whether anything may be stored. If left out: yes for a secret key, no for a browser key."""
    features: Annotated[dict[Name, FeatureValue], Field(max_length=MAX_FEATURES), null_means(dict)] = Field(
        default_factory=dict
    )
    """Added to those that the session has; null forgets one."""
    increment: Annotated[dict[Name, Step], Field(max_length=MAX_FEATURES), null_means(dict)] = Field(
        default_factory=dict
    )
    """Features to count up in the session, such as `{"page_views": 1}`."""

    @property
    def visitor_is_customer(self) -> bool:
        """Whether one id was sent as both. A browser's word names no customer, but their erasure must find the row."""
        return self.customer_id is not None and self.customer_id == self.visitor_id

    @field_validator("features", "increment")
    @classmethod
    def _not_facts(cls, values: dict[str, Value]) -> dict[str, Value]:
        names = "".join(values)
        for name in values if "." in names or "$" in names else ():
            if fold(name).startswith(FACT_PREFIXES):
                raise ValueError(f"{name!r} cannot be sent: names that begin with {', '.join(FACT_PREFIXES)} are taken")
        return values


class Slot(Strict):
    """One place on the page, and what may be offered there."""

    placement: Name | None = None
    """Without one, offers come from the best live source."""
    exclude: Annotated[Items, null_means(list)] = Field(default_factory=list)
    """Items not to offer this time."""
    candidates: Items | None = None
    """The page's own list, such as search results, to be ranked. Nothing else is then offered."""
    filter: ItemFilter | None = None
    """A rule on the catalogue's fields and attributes, which every offer must match."""
    max_per_category: Annotated[int, Field(ge=1, le=MAX_ITEMS)] | None = None
    """The most offers of one category."""
    limit: Annotated[int, Field(ge=0, le=MAX_ITEMS)] | None = None
    """The most offers to give: by default 5, or all the candidates. Only with those may it be over 100."""

    @field_validator("limit")
    @classmethod
    def _few_unless_candidates(cls, limit: int | None, info: ValidationInfo) -> int | None:
        if limit and limit > MAX_OFFERS and info.data.get("candidates") is None:
            raise ValueError(f"input should be less than or equal to {MAX_OFFERS}")
        return limit

    @field_validator("filter")
    @classmethod
    def _refers_to_no_fact(cls, given: ItemFilter | None) -> ItemFilter | None:
        for name in given.references if given else ():
            if name.startswith(FACT_PREFIXES) and not name.startswith(OF_CART):
                raise ValueError(f"${name} is no feature. Only an experience's filter can refer to it")
        return given


class DecisionRequest(Slot, Visit):
    """What should this visitor see now?"""

    session_id: Id
    """One visit. Make it random: whoever knows it can continue an anonymous session."""
    cart: Items | None = None
    """Replaces the session's cart."""
    viewing: OptionalId = None
    """The item on the page."""
    explain: Annotated[StrictBool, null_means(bool)] = False
    """Put every feature in `reasons`, and add `shap_base`."""


class PageRequest(DecisionRequest):
    """What should this visitor see in each slot of a page? What a slot leaves out is taken from the page."""

    placement: SkipJsonSchema[None] = None
    placements: Annotated[list[Slot], Field(min_length=1, max_length=MAX_SLOTS, fail_fast=True)]
    """An item goes to the first slot that wants it, and to no other."""

    @field_validator("placement", mode="before")
    @classmethod
    def _in_slots(cls, placement: object) -> None:
        if placement is not None:
            raise ValueError('a page names each in `placements`, as in [{"placement": "top"}]')

    @model_validator(mode="after")
    def _few_candidates(self) -> Self:
        if sum(len(slot.candidates or self.candidates or ()) for slot in self.placements) > 2 * MAX_ITEMS:
            raise ValueError(f"the slots of a page may have {2 * MAX_ITEMS:,} candidates between them")
        return self

    def requests(self) -> list[DecisionRequest]:
        """A request for each slot."""
        stated = ({name: value for name, value in vars(slot).items() if value is not None} for slot in self.placements)
        return [self.model_copy(update=own | {"exclude": self.exclude + own["exclude"]}) for own in stated]


Part: TypeAlias = Literal["session", "profile", "frequency_caps", "journal"]


class Reason(TypedDict):
    """A feature's SHAP value: in log-odds for a score, and in the metric's unit for an effect."""

    feature: str
    value: Value
    contribution: float


class Propensity(TypedDict):
    """One model's view of the visitor."""

    version: int
    score: float
    segment: str | None
    """Null while features that would decide it are missing. No rule on the segment or the score then holds."""
    missing_features: list[str]
    """The important features that are not known, strongest first."""
    reasons: list[Reason]
    shap_base: NotRequired[float]


class Uplift(TypedDict):
    """What each arm of a test would change for the visitor.

    `best_arm` earns most after its cost, and may be the control. The reasons are for the effect of the best other arm.
    """

    version: int
    best_arm: str
    effects: dict[str, float]
    segment: str | None
    reasons: list[Reason]


def uplift_facts(model: str, arms: list[str]) -> list[str]:
    """The names by which rules test an uplift model's best arm, and then the effect of each of these arms."""
    return [f"uplift.{model}.best_arm", *(f"uplift.{model}.effects.{arm}" for arm in arms)]


class Customer(TypedDict):
    value_bin: str | None
    """The customer's bin in the main lifetime value model, which is the first to have gone live."""
    value_bins: dict[str, str | None]
    """Their bin in each lifetime value model."""


class ShownExperience(TypedDict):
    name: str
    content: JsonValue


class Enrolment(TypedDict):
    name: str
    arm: str


class ShownOffer(TypedDict):
    """An item to offer. The catalogue's name, price and links come with it, where it has them."""

    item: str
    score: float
    source: str
    because: list[str]
    because_names: NotRequired[list[str]]
    """The names of the items in `because`, fit to show to a shopper."""
    name: NotRequired[str]
    category: NotRequired[str]
    price: NotRequired[float]
    url: NotRequired[str]
    image: NotRequired[str]


class Decision(TypedDict):
    """What to show, and why.

    `holdback` says that the visitor is in the placement's holdback, and so got its default whatever their audiences.
    `explored` is there if the visitor is among the few whose offers are shuffled.
    `degraded` names the parts that did not answer in time and were done without.
    """

    decision_id: str
    propensity: dict[str, Propensity]
    uplift: dict[str, Uplift]
    audiences: list[str]
    customer: Customer | None
    experience: ShownExperience | None
    holdback: bool
    experiment: Enrolment | None
    offers: list[ShownOffer]
    explored: NotRequired[Literal[True]]
    unknown_features: list[str]
    stored: bool
    degraded: list[Part]


class Page(TypedDict):
    """A decision for each of the request's `placements`, in their order."""

    decisions: list[Decision]
