"""The settings of an uplift model."""

import re
from collections.abc import Sequence
from contextlib import suppress

from pydantic import Field, FiniteFloat, field_validator

from penchant_models.config import Strict
from penchant_models.errors import BadInput
from penchant_models.propensity.config import Name, PropensityConfig, Span
from penchant_models.values import as_category, as_number

MAX_ARMS = 10
MAX_ROWS = 500_000
"""A larger test is sampled."""
_SLUG_LENGTH = 24


class Preferences(Strict):
    """The settings of an uplift model that do not depend on where the test's rows come from."""

    value: FiniteFloat = 1
    """What one unit of the metric is worth, such as a purchase's margin. Negative if less of it is better."""
    cost: dict[str, FiniteFloat] = Field(default_factory=dict, title="ARM=X")
    """What an arm costs for each visitor who gets it, in the money of the value."""
    visitors_per_day: float | None = Field(None, gt=0, le=1e9)
    """The traffic at which gains are stated for a year."""
    probability: str | None = Field(None, title="COL")
    """A column of each row's chance of getting the arm that it got, if that was not the same for all."""
    drop: tuple[str, ...] = Field((), title="COL")
    """A column to leave out, such as one that was filled in after the arm was given."""
    keep: tuple[str, ...] = Field((), title="COL")
    """A column to use although it looks like an id, a date, or something that came after the arm."""
    categorical: tuple[str, ...] = Field((), title="COL")
    """A column of numbers that are codes, not quantities."""
    id: str | None = Field(None, title="COL")
    """A customer id. One customer's rows count as one draw."""
    days: dict[Name, Span] = Field(default_factory=dict, title="NAME=START,END")
    """A feature that counts the days from one date column to another."""
    rename: dict[str, Name] = Field(default_factory=dict, title="COL=NAME")
    """The name under which pages will send a column."""
    segments: int | None = Field(None, ge=2, le=12)
    """How many segments to find. By default, the largest number that is stable."""
    seed: int = Field(0, ge=0, lt=2**31)
    """The same data and seed give the same model."""

    @field_validator("value")
    @classmethod
    def _is_worth_something(cls, value: float) -> float:
        if not value:
            raise ValueError("if the metric is worth 0, no arm can be better than another")
        return value


class UpliftConfig(Preferences):
    """What `fit` is told: the columns of the arm and the metric, the control, and what things are worth."""

    arm: str = Field(title="COL")
    """The column that says which arm each row got."""
    control: str = Field(title="VALUE")
    """The arm against which effects are measured. If its cells are empty, write none."""
    metric: str = Field(title="COL")
    """The outcome: a yes/no column, a count or revenue."""

    def for_features(self) -> PropensityConfig:
        """The settings by which features are screened, as those of a propensity model of the metric are."""
        shared = self.model_dump(include={"keep", "categorical", "id", "days", "rename", "seed"})
        return PropensityConfig(target=self.metric, drop=(*self.drop, *self.design_columns()), **shared)

    def design_columns(self) -> list[str]:
        """The columns that say how arms were given."""
        return [self.arm, *filter(None, [self.probability])]


def arm_called(name: str, arms: Sequence[str], field: str) -> str:
    """The arm that a user means by a name. `No` also names the arm `false`, and `0.10` the arm `0.1`."""
    for same in as_category, _as_number:
        for arm in arms:
            if same(arm) == same(name):
                return arm
    raise BadInput(f"There is no arm {name!r}. The arms are: {', '.join(arms)}.", field)


def arm_in_words(arm: str) -> str:
    """An arm's name as it stands in a sentence, where a bare `1` or `No` would not read as one."""
    return arm if _as_number(arm) == arm else f"arm {arm}"


def slugs(arms: Sequence[str]) -> list[str]:
    """Each arm's part in the name of a segment or audience. `10% off` and `$10 off` are told apart by a number."""
    plain = ["-".join(re.findall(r"[^\W_]+", arm.lower()))[:_SLUG_LENGTH].rstrip("-") for arm in arms]
    is_clear = all(plain) and len(set(plain)) == len(plain)
    return plain if is_clear else [f"{slug}-{number}".lstrip("-") for number, slug in enumerate(plain, 1)]


def _as_number(text: str) -> float | str:
    with suppress(ValueError):
        if (number := as_number(text)) is not None:
            return number
    return text
