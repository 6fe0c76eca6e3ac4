"""What a marketer sets up: audiences, and the placements that show them experiences."""

from collections import Counter
from collections.abc import Container, Iterable
from typing import Annotated, Literal, Self

import orjson
from pydantic import AfterValidator, Field, JsonValue, StringConstraints, model_validator

from penchant.domain.catalogue import ItemId
from penchant.domain.filters import ItemFilter
from penchant.domain.names import Name
from penchant_models.audiences.rule import Rule
from penchant_models.config import Strict
from penchant_models.experiments.policy import Policy
from penchant_models.offers import Novelty

BEST_SELLERS = "best-sellers"
"""The offer source that is not a model's name: the recent best-sellers of whichever live model knows them."""
MAX_CONTENT_BYTES = 64_000
MAX_AUDIENCES = 2000
MAX_PLACEMENTS = 500


def _bounded(content: dict[str, JsonValue]) -> dict[str, JsonValue]:
    try:
        size = len(orjson.dumps(content))
    except orjson.JSONEncodeError as error:
        raise ValueError(f"content is not plain JSON: {error}") from None
    if size > MAX_CONTENT_BYTES:
        raise ValueError(f"content is limited to {MAX_CONTENT_BYTES:,} bytes")
    return content


Content = Annotated[dict[str, JsonValue], AfterValidator(_bounded)]
RankBy = Literal["chance", "revenue", "profit"]
Description = Annotated[str, StringConstraints(max_length=1000)]


def refuse_repeats(what: str, names: Iterable[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"two {what} are named {repeated[0]!r}")


class Audience(Strict):
    name: Name
    rule: Rule
    description: Description = ""
    public: bool = False
    """Whether the values that its rule lists may stand in the `rules.json` of a browser key, which anyone can read."""
    model: Name | None = None
    """The model whose segment this is. Such an audience follows the live version while nothing uses it."""


class FrequencyCap(Strict):
    """One visitor is offered one item at most `times` in `hours`."""

    times: int = Field(ge=1, le=1000)
    hours: float = Field(24, gt=0, le=24 * 30)


class OfferRules(Strict):
    sources: tuple[Name, ...] = Field((), max_length=10)
    """Names of models, or "best-sellers", tried in order. Empty means every live source, the best first."""
    pinned: tuple[ItemId, ...] = Field((), max_length=50)
    """Items that lead the list."""
    categories: tuple[Description, ...] = Field((), max_length=200)
    """Offer only from these catalogue categories."""
    excluded_categories: tuple[Description, ...] = Field((), max_length=200)
    min_price: float | None = Field(None, ge=0)
    max_price: float | None = Field(None, ge=0)
    rank_by: RankBy | None = None
    """Ranks all sources' offers in one list: by chance, by chance × price, or by chance × price × margin."""
    filter: ItemFilter | None = None
    """A rule on the catalogue's fields and attributes, which may refer to the page's item or to the visitor."""
    max_per_category: int | None = Field(None, ge=1, le=100)
    """The most offers of one category in a list."""
    novelty: Novelty = "any"
    """Offer only what the customer has bought before, only what is new to them, or a mix that is half new or more."""
    no_repeat_days: float = Field(0, ge=0, le=365)
    """Do not offer what the customer bought within this many days."""
    cap: FrequencyCap | None = None

    @model_validator(mode="before")
    @classmethod
    def _no_margin_boost(cls, fields: object) -> object:
        if isinstance(fields, dict) and "margin_boost" in fields:
            instead = 'Write rank_by = "profit" instead' + ("" if fields["margin_boost"] else ", or nothing for 0")
            raise ValueError(f"margin_boost is gone, since it ignored prices. {instead}")
        return fields

    @model_validator(mode="after")
    def _prices_in_order(self) -> Self:
        if self.min_price is not None and self.max_price is not None and self.min_price > self.max_price:
            raise ValueError(f"min_price {self.min_price:g} is above max_price {self.max_price:g}")
        return self


class Pick(Strict):
    """The visitors for whom the personal policy that an experiment shipped picks one arm."""

    experiment: Name
    arm: Name
    policy: Policy


def pick_name(experiment: str, arm: str) -> str:
    """Stands among a visitor's audiences while their experience is chosen. No audience can have such a name."""
    return f"{experiment}/{arm}"


class Experience(Strict):
    name: Name
    audience: Name | None = None
    """Who gets it. The last experience, the default, has none."""
    within: tuple[Name, ...] = Field((), max_length=50)
    """Further audiences, all of which the visitor must be in as well."""
    picks: tuple[Pick, ...] = Field((), max_length=50)
    """Shipping a personal policy writes these. The visitor must be among them as well."""
    content: Content = Field(default_factory=dict)
    offers: OfferRules | None = None
    """Where its offers come from. Without it, the experience has no offers."""

    @model_validator(mode="after")
    def _narrows_an_audience(self) -> Self:
        if self.within and self.audience is None:
            raise ValueError(f"experience {self.name!r} has no audience for `within` to narrow")
        return self

    @property
    def audiences(self) -> tuple[str, ...]:
        return (self.audience, *self.within) if self.audience else ()

    @property
    def conditions(self) -> tuple[str, ...]:
        """The names of its audiences and picks. The default has none."""
        return (*self.audiences, *(pick_name(pick.experiment, pick.arm) for pick in self.picks))

    def is_for(self, names: Container[str | None]) -> bool:
        """Whether a visitor who is in these audiences and picks may get it."""
        if self.within or self.picks:
            return all(name in names for name in self.conditions)
        return self.audience is None or self.audience in names


class Placement(Strict):
    name: Name
    experiences: tuple[Experience, ...] = Field(min_length=1, max_length=1000)
    """A visitor gets the first whose audience they are in."""
    holdback: float = Field(0.05, ge=0, le=0.5)
    """The share of visitors kept on the default experience, so that retraining can learn free of targeting."""
    explore: float = Field(0.02, ge=0, le=1)
    """The share of visitors whose offers are shuffled among good candidates, so that retraining learns about those."""

    @model_validator(mode="after")
    def _ends_in_default(self) -> Self:
        refuse_repeats("experiences", (experience.name for experience in self.experiences))
        *targeted, default = self.experiences
        if default.conditions:
            raise ValueError(f"the last experience, {default.name!r}, is the default and must have no audience")
        if early := [experience.name for experience in targeted if not experience.conditions]:
            raise ValueError(
                f"experience {early[0]!r} has no audience, so those after it could never be shown. "
                "Give it an audience, or make it the last and only one without"
            )
        return self


class Site(Strict):
    """Audiences and placements together, as `site.toml` holds them."""

    audiences: tuple[Audience, ...] = Field((), max_length=MAX_AUDIENCES)
    placements: tuple[Placement, ...] = Field((), max_length=MAX_PLACEMENTS)

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        refuse_repeats("audiences", (audience.name for audience in self.audiences))
        refuse_repeats("placements", (placement.name for placement in self.placements))
        return self
