"""Fit association rules to baskets."""

from dataclasses import dataclass

import polars as pl

from penchant_models.baskets.baskets import Baskets
from penchant_models.baskets.check import held_out_check
from penchant_models.baskets.config import BasketsConfig
from penchant_models.baskets.describe import describe
from penchant_models.baskets.gather import gather
from penchant_models.baskets.layouts import Data
from penchant_models.baskets.mine import mine
from penchant_models.baskets.offering import build_scorer
from penchant_models.baskets.report import BasketsReport
from penchant_models.baskets.scorer import Scorer
from penchant_models.compiling import announce_compiling
from penchant_models.config import Progress, silent
from penchant_models.frames import Frame


@dataclass(frozen=True, slots=True)
class FittedBaskets:
    scorer: Scorer
    report: BasketsReport
    rules: pl.DataFrame
    itemsets: pl.DataFrame
    baskets: Baskets


def fit(data: Data, config: BasketsConfig, progress: Progress = silent, *, names: Frame | None = None) -> FittedBaskets:
    """`data` is a frame in the config's layout, or a list of items for each basket.

    `names` has a column `item` and either or both of `name` and `category`.
    """
    with announce_compiling(progress):
        progress("Gathering baskets")
        baskets, left_out = gather(data, config, names)
        progress("Mining rules")
        mined = mine(baskets, config)
        progress("Checking offers on held-out baskets")
        report = describe(baskets, mined, left_out, held_out_check(baskets, config, mined.thresholds))
        return FittedBaskets(build_scorer(baskets, mined), report, mined.rules, mined.itemsets.to_frame(), baskets)
