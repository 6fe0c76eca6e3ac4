"""Growing a model's trees twice: blind to some rows, to measure it, and then on every row, to serve it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from xgboost import Booster

from penchant_models.arrays import Flags
from penchant_models.propensity.boosting import Learnable, Rows, Size, choose_size, grow, log_odds
from penchant_models.propensity.config import PropensityConfig
from penchant_models.propensity.dataset import MIN_PER_PART, Dataset, sample
from penchant_models.propensity.missing import route_missing
from penchant_models.propensity.recency import RECENT_FIRST, shift_to_rate
from penchant_models.propensity.split import CHOOSE, FIT, HELD_OUT, LAST_QUARTER, PARTS, QUARTERS
from penchant_models.propensity.trees import Ensemble
from penchant_models.propensity.trials import Trials, cross_fit

FEW_BUYERS, MAX_CROSS_FITTED_ROWS = 1000, 50_000
"""A table is cross-fitted if it has fewer buyers, or fewer others, and at most so many rows."""
SAMPLE_ROWS = 100_000

Learning: TypeAlias = Callable[[Mapping[int, float]], Learnable]
"""Gives the rows of some parts of the split, with the weights in each part multiplied by its factor."""

_NOT_HELD_OUT = {FIT: 1.0, CHOOSE: 1.0}
_EVERY_PART = _NOT_HELD_OUT | {HELD_OUT: 1.0}


def own_rows(dataset: Dataset) -> Learning:
    def rows_of(factors: Mapping[int, float]) -> Rows:
        each = np.array([factors.get(part, 0) for part in range(len(PARTS))])[dataset.split.parts]
        return dataset.rows.weighed(each).take(each > 0)

    return rows_of


@dataclass(frozen=True, slots=True)
class Learner:
    dataset: Dataset
    learning: Learning
    config: PropensityConfig

    def try_out(self) -> tuple[Size, Trials]:
        """The size of the served trees, and their trials. With test data, the one trial is the served trees."""
        dataset, depth, seed = self.dataset, self.config.depth, self.config.seed
        if self._is_small():
            rows, quarters = dataset.rows.take(dataset.learned), dataset.split.quarters[dataset.learned]
            size, trials = cross_fit(dataset.schema, rows, quarters, depth, seed)
            if not dataset.has_test:
                return size, trials
        else:
            size = choose_size(dataset.schema, self.learning({FIT: 1}), self.learning({CHOOSE: 1}), depth, seed)
        if dataset.has_test:
            return size, Trials({LAST_QUARTER: self._finished(_NOT_HELD_OUT, size)})
        trial = self._grow(self.learning(_NOT_HELD_OUT), size)
        return size, Trials({LAST_QUARTER: trial})

    def on_every_row(self, size: Size, *, recent_first: bool) -> Booster:
        """`recent_first` also brings the mean score of the latest rows to their purchase rate."""
        if recent_first:
            return self._finished(RECENT_FIRST, size, level_on=self.some(self.dataset.held_out))
        return self._finished(_EVERY_PART, size)

    def count(self) -> int:
        """How many rows the served trees learn from."""
        return len(self.learning(_NOT_HELD_OUT if self.dataset.has_test else _EVERY_PART))

    def some(self, among: Flags) -> Rows:
        return self.dataset.rows.take(sample(among, SAMPLE_ROWS))

    def _is_small(self) -> bool:
        """A split by time is never cross-fitted, since the later rows would tell a trial the future."""
        learned = self.dataset.learned
        cells = self.dataset.split.quarters[learned] * 2 + self.dataset.rows.bought[learned]
        counts = np.bincount(cells, minlength=2 * QUARTERS).reshape(QUARTERS, 2)
        is_few = counts.sum(axis=0).min() < FEW_BUYERS and counts.sum() <= MAX_CROSS_FITTED_ROWS
        return bool(is_few and counts.min() >= MIN_PER_PART and not self.config.time and counts.sum() == self.count())

    def _grow(self, rows: Learnable, size: Size) -> Booster:
        return grow(self.dataset.schema, rows, size, self.config.seed, self.some(self.dataset.split.parts == CHOOSE))

    def _finished(self, factors: Mapping[int, float], size: Size, level_on: Rows | None = None) -> Booster:
        """Trees that are fit to serve, since they also know what to do with a missing value."""
        rows = self.learning(factors)
        ensemble = Ensemble(booster := self._grow(rows, size))
        if level_on:
            ensemble.stretch(1, shift_to_rate(log_odds(booster, level_on.matrix), level_on))
        route_missing(ensemble.trees, self.some(self.dataset.learned).matrix, rows.missing())
        return ensemble.to_booster()
