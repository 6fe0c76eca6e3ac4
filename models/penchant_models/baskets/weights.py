"""How much each basket counts."""

import numpy as np

from penchant_models.baskets.baskets import Baskets
from penchant_models.baskets.config import BasketsConfig
from penchant_models.errors import BadInput
from penchant_models.items import Floats

HITS_ROUNDS = 200


def basket_weights(baskets: Baskets, config: BasketsConfig) -> Floats | None:
    """The product of the weightings asked for, or None if every basket counts alike."""
    factors = []
    if config.weight:
        factors.append(baskets.facts["weight"].to_numpy())
    if config.half_life_days:
        factors.append(recency(baskets, config.half_life_days))
    if config.hits:
        factors.append(hub_scores(baskets))
    if not factors:
        return None
    weights: Floats = np.prod(factors, axis=0)
    if not weights.any():
        raise BadInput("Every basket has a weight of zero.", "weight")
    return weights / float(weights.max())


def recency(baskets: Baskets, half_life_days: float) -> Floats:
    """1 for the latest basket, and half as much for each half-life before it. Without dates, 1 for all."""
    return np.ones(len(baskets)) if baskets.ages_days is None else 0.5 ** (baskets.ages_days / half_life_days)


def hub_scores(baskets: Baskets) -> Floats:
    """Kleinberg's HITS with baskets as hubs and items as authorities (Sun and Bai, 2008). The best hub scores 1."""
    real = ~baskets.virtual[baskets.codes]
    owners, codes = baskets.owners[real], baskets.codes[real]
    hubs = np.ones(len(baskets))
    for _ in range(HITS_ROUNDS):
        authorities = np.bincount(codes, hubs[owners])
        scores = np.bincount(owners, authorities[codes], minlength=len(baskets))
        previous, hubs = hubs, scores / scores.max()
        if np.abs(hubs - previous).max() < 1e-9:
            break
    return hubs
