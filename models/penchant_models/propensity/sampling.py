"""Rows in parts, too many for one machine. The trees learn from them all, and everything else from a sample.

A customer's rows, or a set of twins, are all in the sample or all outside it. Only rows of the sample are measured on.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from penchant_models.parts import Parts
from penchant_models.propensity.boosting import Rows
from penchant_models.propensity.columns import encode, read_features
from penchant_models.propensity.config import PropensityConfig
from penchant_models.propensity.dataset import Dataset
from penchant_models.propensity.features import Schema
from penchant_models.propensity.outcome import Examples, blanks_mean_no, label_part, read_outcome
from penchant_models.propensity.screening import screen
from penchant_models.propensity.split import CHOOSE, FIT, PARTS, find_groups, last_times, position_at_random, split

SAMPLE_ROWS = 500_000
SAMPLE_CELLS = 20_000_000
_PILOT_SHARE = 0.1
"""This share of the sample tells which columns describe a visit."""
_SAMPLE_SEED = 2**40
"""Beyond any seed of a split, so that being in the sample says nothing of being held out."""


@dataclass(frozen=True)
class Sampled:
    rows: int
    sample: pl.DataFrame
    rest: Parts[pl.DataFrame]
    descriptive: list[str]

    @classmethod
    def of(cls, frames: Parts[pl.DataFrame], config: PropensityConfig) -> Self:
        """Draws the sample. For a split by time, no customer may be in two parts."""
        heights, widths = zip(*frames.map(lambda frame: frame.shape).fetch(), strict=True)
        rows, most = sum(heights), min(SAMPLE_ROWS, SAMPLE_CELLS // widths[0])
        if rows <= most:
            return cls(rows, pl.concat(frames), frames.only(()), [])
        frames, share = frames.only(heights), most / rows
        pilot = pl.concat(frames.map(lambda frame: frame.gather_every(round(1 / (share * _PILOT_SHARE)))))
        descriptive = screen(pilot, config, len(pilot)).descriptive
        drawn = frames.map(partial(_drawn, share=share, descriptive=descriptive, config=config))
        sample = pl.concat(frames.map(lambda frame, chosen: frame.filter(chosen), drawn))
        rest = frames.map(lambda frame, chosen: frame.filter(~chosen), drawn)
        return cls(rows, sample, rest.only(rest.map(len).fetch()), descriptive)

    def learning(self, dataset: Dataset, config: PropensityConfig) -> Parts[list[Rows]]:
        """The rows outside the sample in each part of the split, given the sample's dataset."""
        hold_out = not dataset.has_test
        cuts = None
        if config.time:
            times = last_times(dataset.examples.frame[config.time], dataset.split.groups if config.unit else None)
            cuts = [times[dataset.split.parts == part].max() for part in ((FIT, CHOOSE) if hold_out else (FIT,))]
        blanks = blanks_mean_no(read_outcome(self.sample, config), config)
        return self.rest.map(partial(_learning, config, dataset.schema, self.descriptive, blanks, cuts, hold_out))


def _drawn(frame: pl.DataFrame, share: float, descriptive: list[str], config: PropensityConfig) -> pl.Series:
    bought = (read_outcome(frame, config) > 0).fill_null(False).to_numpy()
    groups, _ = find_groups(Examples(frame, bought, np.ones(len(frame))), descriptive, config)
    return pl.Series(position_at_random(groups, _SAMPLE_SEED) < share)


def _learning(
    config: PropensityConfig,
    schema: Schema,
    descriptive: list[str],
    blanks: bool,
    time_cuts: list[float] | None,
    hold_out: bool,
    frame: pl.DataFrame,
) -> list[Rows]:
    examples = label_part(frame, read_outcome(frame, config), config, blanks)
    rows = Rows(encode(schema, read_features(schema, examples.frame)), examples.bought, examples.weights)
    if not len(rows):
        return [rows] * len(PARTS)
    if config.time and time_cuts:
        groups = find_groups(examples, descriptive, config)[0] if config.unit else None
        parts = np.digitize(last_times(examples.frame[config.time], groups), time_cuts, right=True)
    else:
        parts = split(examples, descriptive, config, hold_out).parts
    return [rows.take(parts == part) for part in range(len(PARTS))]
