"""Baskets to rules: choosing thresholds where none are given, and refusing, with advice, those that give too much."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from penchant_models.arrays import Floats
from penchant_models.baskets.config import BasketsConfig
from penchant_models.baskets.gather import account, gather_part
from penchant_models.baskets.itemsets import Itemsets, frequent_itemsets
from penchant_models.baskets.layouts import Data
from penchant_models.baskets.measures import rule_table
from penchant_models.baskets.report import Thresholds
from penchant_models.baskets.rules import Found, find_rules
from penchant_models.baskets.sales import Sales
from penchant_models.baskets.weights import basket_weights
from penchant_models.errors import BadInput, Option
from penchant_models.parts import Parts

SUPPORTS = (1.0, *(float(f"{digit}e-{places}") for places in range(1, 7) for digit in (7, 5, 3, 2, 1.5, 1)))
CHOSEN_CONFIDENCE = 0.1
CHOSEN_LENGTH = 3
CHOSEN_ITEMSETS = 15_000
CHOSEN_COUNT = 5


@dataclass(frozen=True, slots=True)
class Mined:
    thresholds: Thresholds
    itemsets: Itemsets
    rules: pl.DataFrame


def association_rules(data: Data, config: BasketsConfig) -> pl.DataFrame:
    """The table of rules alone, without the scorer, report and held-out check that `fit` adds."""
    baskets, left_out = gather_part(data, config)
    account(left_out, has_purchases=bool(baskets.sizes.any()))
    return mine(Sales.of(baskets), config).rules


def mine(sales: Sales, config: BasketsConfig) -> Mined:
    miner = _Miner(sales, basket_weights(sales, config), config)
    max_length = config.max_length or (None if config.min_support else max(CHOSEN_LENGTH, config.min_length))
    support, itemsets = (config.min_support, None) if config.min_support else miner.choose_support(max_length)
    found = miner.attempt(support, max_length, itemsets)
    if isinstance(found, str):
        raise BadInput(f"A support of {support:g} gives {found}. {miner.advice(support, max_length)}", "min_support")
    used = {"min_support": support, "min_confidence": miner.confidence, "max_length": max_length}
    chosen = tuple(name for name, value in used.items() if value is not None and getattr(config, name) is None)
    thresholds = Thresholds.model_validate(used | {"chosen": chosen, "weighted": miner.weights is not None})
    return Mined(thresholds, found[0], rule_table(*found, sales, config))


@dataclass(frozen=True, slots=True)
class _Miner:
    sales: Sales
    weights: Parts[Floats] | None
    config: BasketsConfig

    @property
    def confidence(self) -> float:
        return CHOSEN_CONFIDENCE if self.config.min_confidence is None else self.config.min_confidence

    def attempt(
        self, support: float, max_length: int | None, itemsets: Itemsets | None = None
    ) -> tuple[Itemsets, Found] | str:
        """The itemsets, unless they are known, and the rules; or the limit that they pass."""
        if itemsets is None:
            itemsets = frequent_itemsets(self.sales, self.weights, support, max_length, self.config.max_itemsets)
        if itemsets is None:
            return f"more than the limit of {self.config.max_itemsets:,} itemsets ({Option('max_itemsets')})"
        rules = find_rules(itemsets, self.sales, self.config, self.confidence)
        if rules is None:
            return f"too many rules for the limit of {self.config.max_rules:,} ({Option('max_rules')})"
        return itemsets, rules

    def choose_support(self, max_length: int | None) -> tuple[float, Itemsets | None]:
        """The lowest round support that stands for a handful of baskets and gives few enough itemsets to browse."""
        weights, size = self.weights, len(self.sales)
        effective_size = size if weights is None else weights.total(np.sum) ** 2 / weights.total(lambda own: own @ own)
        least_count = min(CHOSEN_COUNT, max(2, math.isqrt(size) // 2))
        ladder = [support for support in SUPPORTS if support * effective_size > least_count - 1] or [1.0]
        limit = min(CHOSEN_ITEMSETS, self.config.max_itemsets)
        fits, fails, fitting = 0, len(ladder), None
        while fails - fits > 1:
            middle = (fits + fails) // 2
            itemsets = frequent_itemsets(self.sales, weights, ladder[middle], max_length, limit)
            if itemsets is None:
                fails = middle
            else:
                fits, fitting = middle, itemsets
        return ladder[fits], fitting

    def advice(self, support: float, max_length: int | None) -> str:
        """A higher support that fits, and a shorter length that does."""
        remedies = []
        fitting = None
        for higher in (higher for higher in SUPPORTS if higher > support):
            if isinstance(self.attempt(higher, max_length), str):
                break
            fitting = higher
        if fitting:
            remedies.append(str(Option("min_support", f"{fitting:g}")))
        for length in (3, 2):
            if length < (max_length or math.inf) and not isinstance(self.attempt(support, length), str):
                remedies.append(str(Option("max_length", length)))
                break
        if not remedies:
            return "No support would fit: raise the limit."
        return f"{'' if fitting else 'No support would fit, but '}{' or '.join(remedies)} would fit."
