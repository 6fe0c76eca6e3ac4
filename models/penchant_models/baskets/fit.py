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
from penchant_models.baskets.sales import Sales
from penchant_models.baskets.scorer import Scorer
from penchant_models.compiling import announce_compiling
from penchant_models.config import Progress, silent
from penchant_models.errors import BadInput
from penchant_models.fitted import Offering
from penchant_models.frames import Frame


@dataclass(frozen=True, repr=False)
class FittedBaskets(Offering):
    """Association rules, with the itemsets and baskets that they come from."""

    scorer: Scorer
    report: BasketsReport
    rules: pl.DataFrame
    """A row for each rule, with its measures."""
    itemsets: pl.DataFrame
    """A row for each frequent itemset."""
    sales: Sales

    @property
    def baskets(self) -> Baskets:
        """The baskets, for `prospects` and `companions`."""
        if not self.sales.parts:
            raise BadInput("The baskets were too many to be kept with the model.")
        return Baskets.merge(self.sales.parts.fetch())


def fit(data: Data, config: BasketsConfig, progress: Progress = silent, *, names: Frame | None = None) -> FittedBaskets:
    """Mines association rules. `data` is a frame in the config's layout, or a list of items for each basket.

    `names` has a column `item` and either or both of `name` and `category`.
    """
    with announce_compiling(progress):
        progress("Gathering baskets")
        baskets, left_out = gather(data, config, names)
        return fit_sales(Sales.of(baskets), left_out, config, progress)


def fit_sales(sales: Sales, left_out: dict[str, int], config: BasketsConfig, progress: Progress) -> FittedBaskets:
    progress("Mining rules")
    mined = mine(sales, config)
    progress("Checking offers on held-out baskets")
    held_out, curves = held_out_check(sales, config, mined.thresholds)
    scorer = build_scorer(sales, mined, is_open=not config.ignore, **curves)
    report = describe(sales, mined, left_out, held_out)
    return FittedBaskets(scorer, report, mined.rules, mined.itemsets.to_frame(), sales)
