"""The calendar's part in a forecast: busy and quiet months, and the discount on later money."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant_models.lifetime.arrays import YEAR_DAYS, Floats, Ints, dot

_DISCOUNT_STEP_DAYS = 30


@dataclass(frozen=True, slots=True)
class Season:
    index: Floats
    """By month, relative to the period that the model was fitted on."""

    @classmethod
    def flat(cls) -> Self:
        return cls(np.ones(12))

    @classmethod
    def of(cls, given: tuple[float, ...] | None, days: Ints, repeats: Ints) -> Self:
        """The fitted rates already hold the season of the `days` they were fitted on, so that much is divided out."""
        if given is None:
            return cls.flat()
        index = np.array(given)
        return cls(index * dot(repeats, 1 / cls(index).on(days)) / repeats.sum())

    def on(self, days: Ints) -> Floats:
        return self.index[days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12]


@dataclass(frozen=True, slots=True)
class Spans:
    """A horizon, cut wherever the season changes and, if money is discounted, every 30 days."""

    ends: Ints
    """In days from now."""
    season: Floats
    discount: Floats

    @classmethod
    def of(cls, as_of: int, horizon_days: int, season: Season, discount_rate: float = 0.0) -> Self:
        ahead = np.arange(1, horizon_days + 1)
        index = season.on(as_of + ahead)
        is_end = np.append(index[1:] != index[:-1], True)
        if discount_rate:
            is_end |= ahead % _DISCOUNT_STEP_DAYS == 0
        ends = ahead[is_end]
        middles = ends - np.diff(ends, prepend=0) / 2
        return cls(ends, index[is_end], (1 + discount_rate) ** (-middles / YEAR_DAYS))
