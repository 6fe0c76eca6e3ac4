"""How much each basket counts."""

from datetime import date
from functools import partial

import numpy as np
import polars as pl

from penchant_models.arrays import Floats
from penchant_models.baskets.baskets import Baskets
from penchant_models.baskets.config import BasketsConfig
from penchant_models.baskets.sales import Sales
from penchant_models.errors import BadInput
from penchant_models.parts import Parts

HITS_ROUNDS = 200


def basket_weights(sales: Sales, config: BasketsConfig) -> Parts[Floats] | None:
    """The product of the weightings asked for, or None if every basket counts alike."""
    factors = []
    if config.weight:
        factors.append(sales.parts.map(lambda part: part.facts["weight"].to_numpy()))
    if config.half_life_days:
        factors.append(recency(sales, config.half_life_days))
    if config.hits:
        factors.append(hub_scores(sales))
    return _scaled(factors[0].map(lambda *each: np.prod(each, axis=0), *factors[1:])) if factors else None


def recency(sales: Sales, half_life_days: float) -> Parts[Floats]:
    """1 for the latest basket, and half as much for each half-life before it. Without dates, 1 for all."""
    return sales.parts.map(partial(_recency, span=sales.span, half_life_days=half_life_days))


def _recency(baskets: Baskets, span: tuple[date, date] | None, half_life_days: float) -> Floats:
    """A basket without a date is taken to be as old as the oldest."""
    if span is None:
        return np.ones(len(baskets))
    ages_days = (pl.lit(span[1]) - pl.col("date").fill_null(span[0])).dt.total_seconds() / 86_400
    return np.asarray(0.5 ** (baskets.facts.select(ages_days).to_series().to_numpy() / half_life_days))


def hub_scores(sales: Sales) -> Parts[Floats]:
    """Kleinberg's HITS with baskets as hubs and items as authorities (Sun and Bai, 2008). The best hub scores 1."""
    real, hubs = ~sales.virtual, sales.parts.map(lambda part: np.ones(len(part)))
    for _ in range(HITS_ROUNDS):
        authorities = real * sales.parts.total(_authorities, hubs)
        previous, hubs = hubs, _scaled(sales.parts.map(partial(_hubs, authorities=authorities)))
        if _largest(hubs.map(lambda now, before: np.abs(now - before), previous)) < 1e-9:
            break
    return hubs


def _authorities(baskets: Baskets, hubs: Floats) -> Floats:
    return np.bincount(baskets.codes, hubs[baskets.owners], len(baskets.items)).astype(np.float64, copy=False)


def _hubs(baskets: Baskets, authorities: Floats) -> Floats:
    return np.bincount(baskets.owners, authorities[baskets.codes], len(baskets)).astype(np.float64, copy=False)


def _largest(numbers: Parts[Floats]) -> float:
    return numbers.map(lambda part: float(part.max(initial=0))).reduce(max)


def _scaled(weights: Parts[Floats]) -> Parts[Floats]:
    if not (largest := _largest(weights)):
        raise BadInput("Every basket has a weight of zero.", "weight")
    return weights.map(lambda part: part / largest)
