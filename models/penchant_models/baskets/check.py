"""The held-out check: hide an item from unseen baskets, and see whether the offers find it."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import TypeAlias

import numpy as np

from penchant_models.baskets.baskets import Baskets
from penchant_models.baskets.config import BasketsConfig
from penchant_models.baskets.hits import Share, is_hit
from penchant_models.baskets.mine import mine
from penchant_models.baskets.offering import build_scorer
from penchant_models.baskets.report import HeldOut, Thresholds
from penchant_models.errors import BadInput
from penchant_models.offers import OfferSource, Shopper

HELD_OUT_SHARE = 0.2
MOST_CARTS = 2_000
FEWEST_CARTS = 20

Trial: TypeAlias = tuple[Shopper, str]
"""A shopper, and the item that was taken out of their cart."""


def held_out_check(baskets: Baskets, config: BasketsConfig, thresholds: Thresholds) -> HeldOut | None:
    """Mine again without the latest baskets (random ones, if there are no dates), and try the offers on those."""
    random = np.random.default_rng(config.seed)
    order = random.permutation(len(baskets))
    latest = baskets.ages_days is not None and bool(baskets.ages_days.any())
    if baskets.ages_days is not None:
        order = order[np.argsort(baskets.ages_days[order], kind="stable")]
    order = order[: int(HELD_OUT_SHARE * len(baskets))]
    unseen = np.zeros(len(baskets), np.bool_)
    unseen[order[np.cumsum(baskets.sizes[order] > 1) <= MOST_CARTS]] = True
    trials = list(hide_one_item(baskets.only(unseen), random))
    if len(trials) < FEWEST_CARTS:
        return None
    seen = baskets.only(~unseen)
    try:
        mined = mine(seen, config.model_copy(update=thresholds.model_dump(exclude={"chosen", "weighted"})))
    except BadInput:  # The same support stands for fewer baskets here, and can pass a limit that the whole kept to.
        return None
    return evaluate(build_scorer(seen, mined), trials, latest)


def hide_one_item(baskets: Baskets, random: np.random.Generator) -> Iterator[Trial]:
    """A trial for each basket of two or more items."""
    ids, features = baskets.items["id"].to_list(), baskets.items["feature"].to_list()
    for basket in np.flatnonzero(baskets.sizes > 1):
        codes = sorted(baskets.codes[baskets.starts[basket] : baskets.starts[basket + 1]].tolist())
        cart = [ids[code] for code in codes if features[code] is None]
        met = {name: ids[code].removeprefix(f"{name}=") for code in codes if (name := features[code]) is not None}
        hidden = cart.pop(random.integers(len(cart)))
        yield Shopper(cart=cart, features=met), hidden


def evaluate(source: OfferSource, trials: Sequence[Trial], latest: bool = True) -> HeldOut:
    outcomes = []
    for shopper, hidden in trials:
        cart, offers = set(shopper.cart), list(islice(source.offers(shopper), 10))
        hit = is_hit(chain(offers, source.best_sellers(shopper)), cart, hidden)
        outcomes.append((hit, is_hit(source.best_sellers(shopper), cart, hidden), bool(offers)))
    hits, best_seller_hits, fired = np.array(outcomes).T
    differ = hits != best_seller_hits
    return HeldOut(
        latest=latest,
        hit_rate=Share.counted(int(hits.sum()), len(trials)),
        best_seller_hit_rate=Share.counted(int(best_seller_hits.sum()), len(trials)),
        fired=Share.counted(int(fired.sum()), len(trials)),
        wins=Share.counted(int(hits[differ].sum()), int(differ.sum())) if differ.any() else None,
    )
