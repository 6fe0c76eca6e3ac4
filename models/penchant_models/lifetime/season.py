"""The calendar's part in a model: busy and quiet months, and the discount on later money.

A season changes the pace of the clock: a day of a month that is twice as busy as the average counts as two days. The
models are fitted and asked in that time, in which customers buy at a steady rate, as the models assume.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from penchant_models.arrays import Floats
from penchant_models.lifetime.arrays import YEAR_DAYS
from penchant_models.lifetime.config import LifetimeConfig
from penchant_models.lifetime.histories import Histories

_DISCOUNT_STEP_DAYS = 30


@dataclass(frozen=True, slots=True)
class Season:
    index: Floats
    """The index of each month, with a mean of 1."""

    @classmethod
    def of(cls, config: LifetimeConfig) -> Self:
        index = np.array(config.seasonal_index or [1.0] * 12)
        return cls(index / index.mean())

    def clock(self, start: int, days: int) -> Floats:
        """The time that has passed 0, 1, … `days` days after the day `start`."""
        months = np.arange(start + 1, start + days + 1).astype("datetime64[D]").astype("datetime64[M]")
        return np.append(0, np.cumsum(self.index[months.astype(np.int64) % 12]))

    def paced(self, histories: Histories) -> Histories:
        """The histories with their recency and age in whole days of the season's clock."""
        if (self.index == 1).all() or not len(histories):
            return histories
        longest = int(histories.age_days.max())
        clock, first = self.clock(histories.as_of - longest, longest), longest - histories.age_days
        recency = np.rint(clock[first + histories.recency_days] - clock[first]).astype(np.int64)
        recency = np.maximum(recency, histories.frequency > 0)
        age = np.maximum(np.rint(clock[-1] - clock[first]).astype(np.int64), recency)
        return replace(histories, recency_days=recency, age_days=age)


@dataclass(frozen=True, slots=True)
class Spans:
    """A horizon, cut every 30 days if money is discounted."""

    ends: Floats
    """From now, on the season's clock."""
    discount: Floats

    @classmethod
    def of(cls, as_of: int, horizon_days: int, season: Season, discount_rate: float = 0.0) -> Self:
        step = _DISCOUNT_STEP_DAYS if discount_rate else horizon_days
        ends = np.append(np.arange(step, horizon_days, step), horizon_days)
        middles = ends - np.diff(ends, prepend=0) / 2
        return cls(season.clock(as_of, horizon_days)[ends], (1 + discount_rate) ** (-middles / YEAR_DAYS))
