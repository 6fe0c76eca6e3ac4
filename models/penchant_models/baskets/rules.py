"""Association rules: the ways of splitting a frequent itemset in two that pass the limits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np
from numba import uint64

from penchant_models.arrays import Flags, Floats
from penchant_models.baskets.baskets import Counts, find_items
from penchant_models.baskets.config import BasketsConfig
from penchant_models.baskets.itemsets import SLACK, Itemsets
from penchant_models.baskets.levels import Level
from penchant_models.baskets.sales import Sales
from penchant_models.compiling import kernel
from penchant_models.items import Codes

SPLITS_PER_RULE = 20
"""Splits that fail the thresholds cost memory too, so their number is held to this multiple of `max_rules`."""


@dataclass(frozen=True, slots=True)
class Splits:
    """Rules whose sides have the same lengths. `whole`, `left` and `right` are itemsets of the matching levels."""

    left_length: int
    right_length: int
    whole: Codes
    left: Codes
    right: Codes
    redundant: Flags


@dataclass(frozen=True, slots=True)
class Found:
    splits: list[Splits]
    possible: int
    """The number of rules that these were picked from."""


class _Side(NamedTuple):
    itemsets: Codes
    """(itemset, choice of positions for the right side): this side, as an itemset of its own level."""
    mass: Floats
    allowed: Flags
    """Like `mass`, for each itemset of that level."""


def find_rules(itemsets: Itemsets, sales: Sales, config: BasketsConfig, min_confidence: float) -> Found | None:
    """The rules that the config asks for, or None if there are more than its limit."""
    levels = itemsets.levels
    right_lengths = range(1, min(config.max_consequents + 1, len(levels)))
    splits = sum(comb(k, r) * len(levels[k].count) for r in right_lengths for k in range(r + 1, len(levels)))
    if splits > SPLITS_PER_RULE * config.max_rules:
        return None
    lefts, rights = (_allowed(itemsets, sales, config, side) for side in ("left", "right"))
    found = [
        part
        for length in right_lengths
        for part in _split(levels, length, lefts, rights, min_confidence, config.min_lift)
        if len(part.whole) and part.left_length + length >= config.min_length
    ]
    if sum(len(part.whole) for part in found) > config.max_rules:
        return None
    # Any two frequent sides could have made a rule. The support picks the pairs that met most, so a correction for
    # those alone would let noise through (Webb, 2007).
    possible = sum(
        int(np.count_nonzero(lefts[k])) * min(int(np.count_nonzero(rights[r])), comb(len(itemsets.codes) - k, r))
        for k in range(1, len(levels))
        for r in right_lengths
        if config.min_length <= k + r <= itemsets.max_length
    )
    return Found(found, possible)


def _allowed(itemsets: Itemsets, sales: Sales, config: BasketsConfig, side: str) -> list[Flags]:
    """For each level, the itemsets that may be this side of a rule."""
    required = find_items(sales.items, getattr(config, f"require_{side}"), f"require_{side}")
    barred = find_items(sales.items, getattr(config, f"bar_{side}"), f"bar_{side}")
    if side == "right":
        barred |= sales.virtual
    if not required.any() and not barred.any():
        return [np.ones(len(level.count), np.bool_) for level in itemsets.levels]
    wanted = itemsets.holding(required if required.any() else ~barred)
    return [has & ~spoilt for has, spoilt in zip(wanted, itemsets.holding(barred), strict=True)]


def _split(
    levels: list[Level], right_length: int, lefts: list[Flags], rights: list[Flags], confidence: float, lift: float
) -> Iterator[Splits]:
    """Works up the levels, since a rule is judged against those of the level below."""
    best = np.zeros((len(levels[right_length].count), 1))
    limits = confidence * SLACK, lift * SLACK / levels[0].mass[0]
    for length, level in enumerate(levels[right_length + 1 :], start=right_length + 1):
        left_length = length - right_length
        if right_length == 1:
            left, right = level.without, level.ranks
        else:
            choices = list(combinations(range(length), right_length))
            left = np.column_stack([_drop(levels, length, choice) for choice in choices])
            right = np.column_stack([_drop(levels, length, sorted({*range(length)} - {*c})) for c in choices])
        best, whole, left, right, redundant = _judge(
            level.mass,
            _Side(left, levels[left_length].mass, lefts[left_length]),
            _Side(right, levels[right_length].mass, rights[right_length]),
            level.without,
            _heirs(length, right_length),
            best,
            *limits,
        )
        yield Splits(left_length, right_length, whole, left, right, redundant)


def _drop(levels: list[Level], length: int, positions: Sequence[int]) -> Codes:
    """What is left of each itemset of a level without the items at these rising positions."""
    rest: Codes = levels[length].without[:, positions[-1]]
    for dropped, position in enumerate(reversed(positions[:-1]), start=1):
        rest = levels[length - dropped].without[rest, position]
    return rest


@cache
def _heirs(length: int, right_length: int) -> Counts:
    """For each position, the choices that leave it on the left. In order, they are the choices of the level below."""
    choices = list(combinations(range(length), right_length))
    return np.array([[at for at, choice in enumerate(choices) if kept not in choice] for kept in range(length)])


@kernel
def _judge(
    mass: Floats,
    left: _Side,
    right: _Side,
    without: Codes,
    heirs: Counts,
    best_below: Floats,
    min_confidence: float,
    min_lift_per_mass: float,
) -> tuple[Floats, Codes, Codes, Codes, Flags]:
    """A level's `best`, and the fields of its `Splits`.

    `best` is the highest confidence of a rule or of any with the same right side and only some of its conditions.
    A rule is redundant if dropping one condition leads to a `best` that is as high (Bayardo and others, 1999).
    """
    best = np.zeros(left.itemsets.shape)
    rules, redundant, size = np.empty((3, best.size), np.int32), np.empty(best.size, np.bool_), 0
    for whole in range(len(mass)):
        for dropped in range(len(heirs)):
            subset = uint64(without[whole, dropped])
            for choice_below in range(heirs.shape[1]):
                choice = uint64(heirs[dropped, choice_below])
                best[whole, choice] = max(best[whole, choice], best_below[subset, choice_below])
        for choice in range(left.itemsets.shape[1]):
            one, other = uint64(left.itemsets[whole, choice]), uint64(right.itemsets[whole, choice])
            confidence = mass[whole] / left.mass[one]
            rules[0, size], rules[1, size], rules[2, size] = whole, one, other
            redundant[size] = best[whole, choice] >= confidence * SLACK
            least = max(min_confidence, min_lift_per_mass * right.mass[other])
            size += (confidence >= least) & left.allowed[one] & right.allowed[other]
            best[whole, choice] = max(best[whole, choice], confidence)
    return best, rules[0, :size], rules[1, :size], rules[2, :size], redundant[:size]
