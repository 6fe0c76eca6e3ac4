"""What a model reads: each feature's name, type and levels, and where its value comes from."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias

from pydantic import Field

from penchant_models.config import Strict
from penchant_models.values import as_category, as_day, as_number, as_quantity

Kind: TypeAlias = Literal["number", "flag", "category", "date"]

NORMALISERS: Mapping[Kind, Callable[[object], Any]] = {
    "number": as_quantity,
    "flag": as_number,
    "category": as_category,
    "date": as_day,
}


class Feature(Strict):
    name: str
    """The name that pages send."""
    kind: Kind
    levels: tuple[str, ...] = ()
    """A category's common values, each in its commonest spelling. Any other value is pooled as one rare level."""
    between: tuple[str, str] | None = None
    """The two dates, start and end, of a feature that counts the days between them."""

    def codes(self) -> dict[str | None, int]:
        """The number by which XGBoost knows each normalised level. The rare level is `len(levels)`."""
        return {as_category(level): code for code, level in enumerate(self.levels)}


class Schema(Strict):
    features: tuple[Feature, ...]
    renamed: dict[str, str] = Field(default_factory=dict)
    """A column of the training file → the name that pages send. Either name is understood."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    def inputs(self) -> dict[str, Kind]:
        """The type of every value that is read: the features in order, then the dates that only serve to count days."""
        kinds = {feature.name: feature.kind for feature in self.features}
        return kinds | {date: "date" for feature in self.features for date in feature.between or ()}
