"""The held-out check: hide an item from unseen baskets, and see whether the offers find it."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl

from penchant_models.arrays import Flags
from penchant_models.baskets.baskets import Baskets
from penchant_models.baskets.chances import Curves, Visit, calibrate
from penchant_models.baskets.config import BasketsConfig
from penchant_models.baskets.mine import mine
from penchant_models.baskets.offering import build_scorer
from penchant_models.baskets.report import HeldOut, Share, Thresholds
from penchant_models.baskets.sales import Sales
from penchant_models.errors import BadInput
from penchant_models.hidden_item import Case, hide_one, hits, part_way
from penchant_models.offers import OfferSource, Shopper, with_best_sellers

HELD_OUT_SHARE = 0.2
MOST_CARTS = 2_000
"""Held-out baskets of two or more products."""
MOST_BASKETS = 50 * MOST_CARTS
"""Held-out baskets of any size."""
FEWEST_CARTS = 20


def held_out_check(sales: Sales, config: BasketsConfig, thresholds: Thresholds) -> tuple[HeldOut | None, Curves]:
    """Mine again without the latest baskets (random ones, if there are no dates), and try the offers on those."""
    latest = partial(_latest, most=int(HELD_OUT_SHARE * len(sales)), seed=config.seed)
    unseen = sales.parts.map(latest).merged(lambda parts: latest(Baskets.merge(parts)))
    cases = unseen.reduce(lambda parts: list(hide_one_item(parts[0], np.random.default_rng(config.seed))))
    if len(cases) < FEWEST_CARTS:
        return None, {}
    seen = Sales(sales.parts.map(_without, unseen), sales.items)
    try:
        mined = mine(seen, config.model_copy(update=thresholds.model_dump(exclude={"chosen", "weighted"})))
    except BadInput:  # The same support stands for fewer baskets here, and can pass a limit that the whole kept to.
        return None, {}
    scorer, random = build_scorer(seen, mined), np.random.default_rng(config.seed)
    curves, calibration = calibrate(scorer, unseen.reduce(lambda parts: list(_part_way(parts[0], random))))
    checked = evaluate(scorer, cases, sales.span is not None and sales.span[0] < sales.span[1])
    return checked.model_copy(update={"calibration": calibration}), curves


def _latest(baskets: Baskets, most: int, seed: int) -> Baskets:
    """Latest first. A hash of the id settles ties, so the latest of all are among the latest of each part."""
    keys = baskets.facts.select(pl.selectors.by_name("date", require_all=False), pl.col("basket").hash(seed))
    ranked = keys.with_row_index("place").sort(keys.columns, descending=True, nulls_last=True)
    latest = baskets.take(ranked["place"].to_numpy()[: min(most, MOST_BASKETS)])
    return latest.only(np.cumsum(_has_two_products(latest)) <= MOST_CARTS)


def _has_two_products(baskets: Baskets) -> Flags:
    fees = baskets.items["fee"].to_numpy()
    return baskets.sizes - (baskets.holding(fees) if fees.any() else 0) > 1


def _without(baskets: Baskets, unseen: Baskets) -> Baskets:
    return baskets.only(~baskets.facts["basket"].is_in(unseen.facts["basket"].implode()).to_numpy())


def hide_one_item(baskets: Baskets, random: np.random.Generator) -> Iterator[Case]:
    """A case for each basket of two or more products."""
    for cart, met in _products(baskets, np.flatnonzero(_has_two_products(baskets))):
        hidden, rest = hide_one(cart, random)
        yield Case(Shopper(cart=rest.tolist(), features=met), hidden)


def _part_way(baskets: Baskets, random: np.random.Generator) -> Iterator[Visit]:
    """Baskets of one product count too, since a visitor may well add nothing more."""
    for products, met in _products(baskets, range(min(len(baskets.sizes), MOST_CARTS))):
        if products:
            cart, rest = part_way(products, random)
            yield Visit(Shopper(cart=cart.tolist(), features=met), frozenset(rest.tolist()))


def _products(baskets: Baskets, chosen: Iterable[int]) -> Iterator[tuple[list[str], dict[str, str]]]:
    """The folded ids in each chosen basket, and the conditions that it meets."""
    ids, features, fees = (baskets.items[column].to_list() for column in ("id", "feature", "fee"))
    for basket in chosen:
        codes = sorted(baskets.codes[baskets.starts[basket] : baskets.starts[basket + 1]].tolist())
        met = {name: ids[code].removeprefix(f"{name}=") for code in codes if (name := features[code]) is not None}
        yield [ids[code] for code in codes if features[code] is None and not fees[code]], met


def evaluate(source: OfferSource, cases: Sequence[Case], latest: bool = True) -> HeldOut:
    found, best_seller_hits = hits(partial(with_best_sellers, source), cases), hits(source.best_sellers, cases)
    fired = sum(next(source.offers(case.shopper), None) is not None for case in cases)
    differ = found != best_seller_hits
    return HeldOut(
        latest=latest,
        hit_rate=Share.counted(int(found.sum()), len(cases)),
        best_seller_hit_rate=Share.counted(int(best_seller_hits.sum()), len(cases)),
        fired=Share.counted(fired, len(cases)),
        wins=Share.counted(int(found[differ].sum()), int(differ.sum())) if differ.any() else None,
    )
