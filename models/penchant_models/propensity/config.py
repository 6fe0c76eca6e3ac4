"""The settings of a propensity model. Only the target is required."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from penchant_models.config import Strict

MAX_DEPTH = 6
"""The compiled tables grow with leaves × 2^depth."""
MAX_FEATURES = 1000


def _two_dates(given: object) -> object:
    if not isinstance(given, str):
        return given
    if given.count(",") != 1:
        raise ValueError("name two date columns, as in nights=outbound,inbound")
    return given.split(",")


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Span = Annotated[tuple[str, str], BeforeValidator(_two_dates)]


class PropensityConfig(Strict):
    target: str = Field(title="COL")
    """The outcome: a yes/no column, or a count or amount where above zero means a purchase."""
    positive: str | None = Field(None, title="VALUE")
    """The value of the target that means a purchase, if it is a named one."""
    drop: tuple[str, ...] = Field((), title="COL")
    """A column to leave out, such as one that is not yet known on the page."""
    keep: tuple[str, ...] = Field((), title="COL")
    """A column to use although it looks like an id, a date, or the outcome in other words."""
    categorical: tuple[str, ...] = Field((), title="COL")
    """A column of numbers that are codes, not quantities."""
    time: str | None = Field(None, title="COL")
    """A date or number by which to split: the model learns from earlier rows and is measured on the latest."""
    id: str | None = Field(None, title="COL")
    """A customer id. One customer's rows stay on one side of the split."""
    together: str | None = Field(None, title="COL")
    """An id, such as a visitor's or a household's, to split by in place of the customer's. It is not stored."""
    weight: str | None = Field(None, title="COL")
    """A column of sampling weights."""
    trials: str | None = Field(None, title="COL")
    """For rows that are totals: the number of visits, of which the target counts those that bought."""
    sensitive: tuple[str, ...] = Field((), title="COL")
    """A column that is never a feature, and by whose groups the model is audited."""
    days: dict[Name, Span] = Field(default_factory=dict, title="NAME=START,END")
    """A feature that counts the days from one date column to another."""
    rename: dict[str, Name] = Field(default_factory=dict, title="COL=NAME")
    """The name under which pages will send a column."""
    offer: Name | None = Field(None, title="ITEM")
    """The item that a high score should offer."""
    segments: int | None = Field(None, ge=2, le=12)
    """How many segments to find. By default, the largest number that is stable."""
    depth: int | None = Field(None, ge=1, le=MAX_DEPTH)
    """The depth of the trees. By default, the least that deeper trees do not clearly beat."""
    seed: int = Field(0, ge=0, lt=2**31)
    """The same data and seed give the same model."""

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.trials and self.positive:
            raise ValueError("with trials the target is a count, so it has no positive value")
        return self

    @property
    def unit(self) -> str | None:
        """The column whose rows stay on one side of the split."""
        return self.together or self.id

    def outcome_columns(self) -> list[str]:
        """The columns that test data needs besides the features."""
        return [name for name in (self.target, self.weight, self.trials, *self.sensitive) if name]

    def columns(self) -> list[str]:
        """Every column that a setting names."""
        named = [self.time, self.id, self.together, *self.drop, *self.categorical, *self.rename]
        named += [name for name in self.keep if name not in self.days] + [
            date for pair in self.days.values() for date in pair
        ]
        return self.outcome_columns() + [name for name in named if name]
