"""Association rules: each way of splitting a frequent itemset in two, with its measures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import TypeAlias

import numpy as np
import polars as pl

from penchant_models.arrays import Flags
from penchant_models.baskets.baskets import Counts, find_items
from penchant_models.baskets.config import BasketsConfig
from penchant_models.baskets.itemsets import SLACK, Itemsets, Level
from penchant_models.baskets.sales import Sales
from penchant_models.baskets.significance import adjust, p_values
from penchant_models.items import Codes
from penchant_models.threads import spread, threads_for

RULE_COLUMNS: dict[str, pl.DataType | type[pl.DataType]] = {
    **dict.fromkeys(("antecedent", "consequent"), pl.List(pl.String)),
    "count": pl.Int64,
    **dict.fromkeys(("support", "confidence", "lift", "leverage", "conviction", "coverage", "p_value"), pl.Float64),
    "redundant": pl.Boolean,
}
SPLITS_PER_RULE = 20
"""Splits that fail the thresholds cost memory too, so their number is held to this multiple of `max_rules`."""

Allowed: TypeAlias = tuple[list[Flags] | None, list[Flags] | None]
"""For the left and the right side: the itemsets of each level that may be that side of a rule; None if all may."""


@dataclass(frozen=True, slots=True)
class Splits:
    """Rules whose sides have the same lengths. `whole`, `left` and `right` are itemsets of the matching levels."""

    left_length: int
    right_length: int
    whole: Counts
    left: Codes
    right: Codes
    redundant: Flags


@dataclass(frozen=True, slots=True)
class Found:
    splits: list[Splits]
    possible: int
    """The number of rules that these were picked from."""


def find_rules(itemsets: Itemsets, sales: Sales, config: BasketsConfig, min_confidence: float) -> Found | None:
    """The rules that the config asks for, or None if there are more than its limit."""
    levels = itemsets.levels
    right_lengths = range(1, min(config.max_consequents + 1, len(levels)))
    splits = sum(comb(k, r) * len(levels[k].count) for r in right_lengths for k in range(r + 1, len(levels)))
    if splits > SPLITS_PER_RULE * config.max_rules:
        return None
    allowed = _allowed(itemsets, sales, config, "left"), _allowed(itemsets, sales, config, "right")
    found = [part for length in right_lengths for part in _split(levels, length, allowed, config, min_confidence)]
    if sum(len(part.whole) for part in found) > config.max_rules:
        return None
    return Found([part for part in found if len(part.whole)], _possible(itemsets, allowed, config))


def rule_table(itemsets: Itemsets, found: Found, config: BasketsConfig) -> pl.DataFrame:
    """A row per rule, shorter rules first."""
    threads = threads_for(sum(len(part.whole) for part in found.splits))
    parts = list(spread(lambda part: _measure(itemsets, part, config), found.splits, threads))
    table = pl.concat(parts or [pl.DataFrame(schema=RULE_COLUMNS)])
    adjusted = adjust(table["p_value"].to_numpy(), found.possible, config.correction)
    verdicts = [pl.Series("adjusted_p_value", adjusted), pl.Series("significant", adjusted <= config.alpha)]
    return table.drop("redundant").hstack([*verdicts, table["redundant"]])


def _allowed(itemsets: Itemsets, sales: Sales, config: BasketsConfig, side: str) -> list[Flags] | None:
    required = find_items(sales.items, getattr(config, f"require_{side}"), f"require_{side}")
    barred = find_items(sales.items, getattr(config, f"bar_{side}"), f"bar_{side}")
    if side == "right":
        barred |= sales.virtual
    if not required.any() and not barred.any():
        return None
    wanted = itemsets.holding(required if required.any() else ~barred)
    return [has & ~spoilt for has, spoilt in zip(wanted, itemsets.holding(barred), strict=True)]


def _possible(itemsets: Itemsets, allowed: Allowed, config: BasketsConfig) -> int:
    """Any two frequent sides could have made a rule, had they met often enough.

    Reaching the support picks the pairs that met most, so a correction for those alone lets noise through (Webb, 2007).
    """
    sizes = [len(level.count) for level in itemsets.levels]
    lefts, rights = ([int(each.sum()) for each in flags] if flags else sizes for flags in allowed)
    return sum(
        lefts[left] * min(rights[right], comb(len(itemsets.codes) - left, right))
        for left in range(1, len(sizes))
        for right in range(1, min(config.max_consequents + 1, len(sizes)))
        if config.min_length <= left + right <= itemsets.max_length
    )


def _split(
    levels: list[Level],
    right_length: int,
    allowed: Allowed,
    config: BasketsConfig,
    min_confidence: float,
) -> Iterator[Splits]:
    """Work up the levels with arrays of (choice of positions for the right side, itemset).

    `best` is the highest confidence of a rule or of any with the same right side and only some of its conditions.
    A rule is redundant if dropping one condition leads to a `best` that is as high (Bayardo and others, 1999).
    """
    best = np.zeros((1, len(levels[right_length].count)))
    for length, level in enumerate(levels[right_length + 1 :], start=right_length + 1):
        left_length = length - right_length
        choices = list(combinations(range(length), right_length))
        left = np.stack([_drop(levels, length, choice) for choice in choices])
        right = level.ranks if right_length == 1 else np.stack([_keep(levels, length, choice) for choice in choices])
        confidence = level.mass / levels[left_length].mass.take(left)
        simpler = np.zeros_like(confidence)
        for dropped in range(length):
            # The choices that leave this position on the left are, in order, all the choices of the level below.
            rows = (row for row, choice in enumerate(choices) if dropped not in choice)
            for row, inherited in zip(rows, best.take(level.without[dropped], axis=1), strict=True):
                np.maximum(simpler[row], inherited, out=simpler[row])
        best = np.maximum(confidence, simpler)

        kept = np.full(confidence.shape, length >= config.min_length)
        for flags, side, side_length in zip(allowed, (left, right), (left_length, right_length), strict=True):
            if flags:
                kept &= flags[side_length][side]
        kept &= confidence >= min_confidence * SLACK
        if config.min_lift:
            kept &= confidence * levels[0].mass >= config.min_lift * SLACK * levels[right_length].mass[right]
        at = np.flatnonzero(kept)
        redundant = (simpler >= confidence * SLACK).take(at)
        yield Splits(left_length, right_length, at % len(level.count), left.take(at), right.take(at), redundant)


def _drop(levels: list[Level], length: int, positions: Sequence[int]) -> Codes:
    """What is left of each itemset of a level without the items at these rising positions."""
    rest: Codes = levels[length].without[positions[-1]]
    for dropped, position in enumerate(reversed(positions[:-1]), start=1):
        rest = levels[length - dropped].without[position].take(rest)
    return rest


def _keep(levels: list[Level], length: int, positions: Sequence[int]) -> Codes:
    return _drop(levels, length, [position for position in range(length) if position not in positions])


def _measure(itemsets: Itemsets, rules: Splits, config: BasketsConfig) -> pl.DataFrame:
    everything, left, right = (itemsets.levels[k] for k in (0, rules.left_length, rules.right_length))
    whole = itemsets.levels[rules.left_length + rules.right_length]
    count, mass, left_mass = whole.count.take(rules.whole), whole.mass.take(rules.whole), left.mass.take(rules.left)
    total, right_mass = everything.mass[0], right.mass.take(rules.right)
    support, confidence, coverage, base_rate = mass / total, mass / left_mass, left_mass / total, right_mass / total
    conviction = (1 - base_rate) / np.where(confidence < 1, 1 - confidence, np.nan)
    sides = left.count.take(rules.left), right.count.take(rules.right)
    return pl.DataFrame(
        [
            itemsets.lists(rules.left_length, rules.left).alias("antecedent"),
            itemsets.lists(rules.right_length, rules.right).alias("consequent"),
            pl.Series("count", count),
            pl.Series("support", support),
            pl.Series("confidence", confidence),
            pl.Series("lift", mass * total / (left_mass * right_mass)),
            pl.Series("leverage", support - coverage * base_rate),
            pl.Series("conviction", conviction, nan_to_null=True),
            pl.Series("coverage", coverage),
            pl.Series("p_value", p_values(count, *sides, everything.count[0], config.significance_test == "fisher")),
            pl.Series("redundant", rules.redundant),
        ]
    )
