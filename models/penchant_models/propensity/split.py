"""Which rows fit the trees, which choose their size, and which are held out to measure them.

A row's part follows from a hash of its contents, or of its customer id. So the order of the file does not matter, and
a row that is held out today is still held out when the file has grown, which lets two versions be compared fairly.
The same hash deals the rows into quarters, of which the last is the one held out.
"""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from penchant_models.errors import BadInput
from penchant_models.propensity.columns import normalise
from penchant_models.propensity.config import PropensityConfig
from penchant_models.propensity.outcome import Examples

FIT, CHOOSE, HELD_OUT = range(3)
PARTS = ("fit", "choose", "held_out")
QUARTERS = 4
LAST_QUARTER = QUARTERS - 1
HELD_OUT_SHARE = 1 / QUARTERS
CHOOSE_SHARE = 0.2
"""This is a share of the rows that are not held out."""
_ENOUGH_TOTALS = 200

Keys = NDArray[np.uint64]


@dataclass(frozen=True, slots=True)
class Split:
    parts: NDArray[np.intp]
    quarters: NDArray[np.intp]
    groups: Keys
    """Rows with one key are not independent: they are twins, or one customer's."""
    method: str

    def take(self, rows: NDArray[np.intp]) -> "Split":
        return Split(self.parts[rows], self.quarters[rows], self.groups[rows], self.method)


def split(examples: Examples, columns: Iterable[str], config: PropensityConfig, hold_out: bool = True) -> Split:
    """`columns` are those by which twins are known. Without `hold_out`, every row fits or chooses."""
    groups, kept_together = find_groups(examples, columns, config)
    if config.time:
        position = _position_in_time(examples.frame[config.time], groups if config.unit else None)
    else:
        position = position_at_random(groups, config.seed)
    learning = 1 - HELD_OUT_SHARE * hold_out
    parts = np.digitize(position, [learning * (1 - CHOOSE_SHARE), learning], right=True)
    method = f"by {config.time}, with the latest rows held out" if config.time else "at random"
    method += f", keeping {kept_together} together" if kept_together else ""
    return Split(parts, np.digitize(position, np.arange(1, QUARTERS) / QUARTERS, right=True), groups, method)


def in_own_order(
    examples: Examples, parts: Split, columns: Iterable[str], config: PropensityConfig
) -> tuple[Examples, Split]:
    """The rows in an order that follows from their contents, so that no sample or sum depends on the file's order."""
    keys = _mix(_mix(parts.groups ^ examples.weights.view(np.uint64))) + examples.bought
    if config.unit:  # otherwise a row's group is already the hash of its contents
        keys += hash_rows(examples.frame, columns)
    if config.time:
        keys += _hash_values(read_times(examples.frame[config.time]))
    order = np.argsort(keys)
    return examples.take(order), parts.take(order)


def are_held_out(ids: pl.Series, seed: int) -> NDArray[np.bool_]:
    """Which of these ids a split at random holds out, whatever other rows there are."""
    return position_at_random(_hash_values(normalise(ids, "category")), seed) > 1 - HELD_OUT_SHARE


def position_at_random(groups: Keys, seed: int) -> NDArray[np.float64]:
    return _mix(groups + np.uint64(seed)) / 2.0**64


def find_groups(examples: Examples, columns: Iterable[str], config: PropensityConfig) -> tuple[Keys, str | None]:
    """A key for each row, and the words for what shares one."""
    if config.trials and not config.unit:
        # One total's visits share a day's luck. They stay together, unless the totals are too few to split.
        keys = hash_rows(examples.frame, examples.frame.columns)
        sizes = np.unique(keys, return_counts=True)[1]
        if len(sizes) >= _ENOUGH_TOTALS and sizes.max() <= len(keys) / 20:
            return keys, "the visits of each total"
    keys = hash_rows(examples.frame, columns)
    alone = _independent_twins(keys, examples.bought)
    kept_together = "duplicate rows" if len(np.unique(keys[~alone])) < (~alone).sum() else None
    if alone.any():
        twins = pl.DataFrame({"key": keys + examples.bought})
        turn = twins.select(pl.int_range(pl.len(), dtype=pl.UInt64).over("key")).to_series().to_numpy()
        keys = np.where(alone, _mix(_mix(keys + examples.bought) + turn), keys)
    if config.unit:
        ids = normalise(examples.frame[config.unit], "category")
        return np.where(ids.is_null().to_numpy(), keys, _hash_values(ids)), f"each {config.unit}"
    return keys, kept_together


def hash_rows(frame: pl.DataFrame, columns: Iterable[str]) -> Keys:
    """The same on every machine, and for any order of the columns."""
    keys = np.zeros(len(frame), np.uint64)
    for name in columns:
        keys += _mix(_hash_values(frame[name]) + np.uint64(zlib.crc32(name.encode())))
    return keys


def _hash_values(column: pl.Series) -> Keys:
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return _mix(normalise(column, "flag").fill_null(np.inf).to_numpy().view(np.uint64))
    levels = normalise(column, "category").fill_null("")
    distinct = levels.unique()
    hashes = pl.Series([zlib.crc32(level.encode()) for level in distinct], dtype=pl.UInt64)
    return _mix(levels.replace_strict(distinct, hashes).to_numpy())


def _mix(keys: Keys) -> Keys:
    """The SplitMix64 finaliser (Steele, Lea and Flood 2014)."""
    keys = keys + np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


def _independent_twins(keys: Keys, bought: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The rows that have twins only because the table is narrow, and so are different people.

    That is all of them if most rows are twins and twins differ in outcome, as copies would not. Otherwise it is any
    set of twins so large that it would unbalance the split.
    """
    _, group, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    buyers = np.bincount(group, bought)
    spread_within = (buyers * (1 - buyers / sizes)).sum() / max(1, (sizes - 1).sum())
    if (sizes[group] > 1).mean() > 0.5 and spread_within > 0.1 * bought.var():
        return np.ones(len(keys), bool)
    return sizes[group] > max(20, len(keys) / 100)


def read_times(column: pl.Series) -> pl.Series:
    """Numbers that rise with time."""
    if column.dtype == pl.Datetime:
        return column.dt.epoch("us").cast(pl.Float64)
    return normalise(column, "number" if column.dtype.is_numeric() else "date")


def last_times(column: pl.Series, groups: Keys | None) -> NDArray[np.float64]:
    """A customer stands at their last row, so nothing is learned from the future. A blank is early."""
    rows = pl.DataFrame({"time": read_times(column).fill_null(-np.inf), "group": groups})
    return rows.select(pl.col("time") if groups is None else pl.col("time").max().over("group")).to_series().to_numpy()


def _position_in_time(column: pl.Series, groups: Keys | None) -> NDArray[np.float64]:
    """Places each row in time, from 0 to 1."""
    if read_times(column).drop_nulls().n_unique() < 3:
        raise BadInput(f"{column.name} has fewer than three different times, so it cannot split.", field="time")
    return np.asarray(pl.Series(last_times(column, groups)).rank("average").to_numpy() / len(column))
