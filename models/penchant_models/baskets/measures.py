"""The table of rules, with their measures."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from penchant_models.arrays import Floats
from penchant_models.baskets.baskets import Counts
from penchant_models.baskets.config import BasketsConfig
from penchant_models.baskets.itemsets import Itemsets
from penchant_models.baskets.rules import Found
from penchant_models.baskets.sales import Sales
from penchant_models.baskets.significance import adjust, p_values
from penchant_models.baskets.sizes import counts_by_size_alone
from penchant_models.items import Codes

SIZE_MARGIN = 1.2
"""The lift that sizes give is raised to this power, since no model of it is exact."""
Runs: TypeAlias = Sequence[tuple[int, Codes]]
"""An itemset for each rule: runs of a length, and of places in that level."""


def rule_table(itemsets: Itemsets, found: Found, sales: Sales, config: BasketsConfig) -> pl.DataFrame:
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
    if (significant := adjusted <= config.alpha).any():
        by_size = counts_by_size_alone(itemsets, sales)
        whole, left, right = (_of_each(by_size, runs) for runs in (wholes, lefts, rights))
        lift_by_size = whole * baskets / np.maximum(left * right, 1e-300)
        # Given the left side, sizes alone make the right side this much commoner. Fisher's test is told so.
        commoner = np.minimum(right_count * np.maximum(lift_by_size, 1) ** SIZE_MARGIN, baskets)
        beyond_size = p_values(count, left_count, commoner.round().astype(np.int64), baskets, True)
        significant &= adjust(beyond_size, found.possible, config.correction) <= config.alpha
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
            pl.Series("significant", significant),
            pl.Series("redundant", np.concatenate([np.empty(0, np.bool_), *(part.redundant for part in found.splits)])),
        ]
    )


def _tallies(itemsets: Itemsets, runs: Runs) -> tuple[Counts, Floats]:
    levels = itemsets.levels
    return _of_each([level.count for level in levels], runs), _of_each([level.mass for level in levels], runs)


def _of_each(by_level: Sequence[NDArray[Any]], runs: Runs) -> NDArray[Any]:
    return np.concatenate([by_level[0][:0], *(by_level[length].take(places) for length, places in runs)])


def _lists(itemsets: Itemsets, runs: Runs) -> pl.Series:
    lists = [
        itemsets.lists(itemsets.levels[length].ranks.take(np.concatenate([places for _, places in alike]), axis=0))
        for length, alike in groupby(runs, itemgetter(0))
    ]
    return pl.concat(lists) if lists else pl.Series(dtype=pl.List(pl.String))
