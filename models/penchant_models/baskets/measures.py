"""The table of rules, with their measures."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from typing import TypeAlias

import numpy as np
import polars as pl

from penchant_models.arrays import Floats
from penchant_models.baskets.baskets import Counts
from penchant_models.baskets.config import BasketsConfig
from penchant_models.baskets.itemsets import Itemsets
from penchant_models.baskets.rules import Found
from penchant_models.baskets.significance import adjust, p_values
from penchant_models.items import Codes

Runs: TypeAlias = Sequence[tuple[int, Codes]]
"""An itemset for each rule: runs of a length, and of places in that level."""


def rule_table(itemsets: Itemsets, found: Found, config: BasketsConfig) -> pl.DataFrame:
    """A row per rule, shorter rules first."""
    lefts = [(part.left_length, part.left) for part in found.splits]
    rights = [(part.right_length, part.right) for part in found.splits]
    wholes = [(part.left_length + part.right_length, part.whole) for part in found.splits]
    (count, mass), (left_count, left_mass), (right_count, right_mass) = (
        _tallies(itemsets, runs) for runs in (wholes, lefts, rights)
    )
    baskets, total = itemsets.levels[0].count[0], itemsets.levels[0].mass[0]
    support, confidence, coverage, base_rate = mass / total, mass / left_mass, left_mass / total, right_mass / total
    conviction = (1 - base_rate) / np.where(confidence < 1, 1 - confidence, np.nan)
    p_value = p_values(count, left_count, right_count, baskets, config.significance_test == "fisher")
    adjusted = adjust(p_value, found.possible, config.correction)
    return pl.DataFrame(
        [
            _lists(itemsets, lefts).alias("antecedent"),
            _lists(itemsets, rights).alias("consequent"),
            pl.Series("count", count),
            pl.Series("support", support),
            pl.Series("confidence", confidence),
            pl.Series("lift", mass * total / (left_mass * right_mass)),
            pl.Series("leverage", support - coverage * base_rate),
            pl.Series("conviction", conviction, nan_to_null=True),
            pl.Series("coverage", coverage),
            pl.Series("p_value", p_value),
            pl.Series("adjusted_p_value", adjusted),
            pl.Series("significant", adjusted <= config.alpha),
            pl.Series("redundant", np.concatenate([np.empty(0, np.bool_), *(part.redundant for part in found.splits)])),
        ]
    )


def _tallies(itemsets: Itemsets, runs: Runs) -> tuple[Counts, Floats]:
    counts, masses = [np.empty(0, np.int64)], [np.empty(0)]
    for length, places in runs:
        counts.append(itemsets.levels[length].count.take(places))
        masses.append(itemsets.levels[length].mass.take(places))
    return np.concatenate(counts), np.concatenate(masses)


def _lists(itemsets: Itemsets, runs: Runs) -> pl.Series:
    lists = [
        itemsets.lists(itemsets.levels[length].ranks.take(np.concatenate([places for _, places in alike]), axis=0))
        for length, alike in groupby(runs, itemgetter(0))
    ]
    return pl.concat(lists) if lists else pl.Series(dtype=pl.List(pl.String))
