"""Which rules give offers, and the scorer that is built from them."""

import numpy as np
import polars as pl

from penchant_models.baskets.browse import gives_offers, rule_order
from penchant_models.baskets.itemsets import tally
from penchant_models.baskets.mine import Mined
from penchant_models.baskets.sales import Sales
from penchant_models.baskets.scorer import Label, Manifest, Scorer
from penchant_models.baskets.weights import recency

BEST_SELLERS = 2_000
BEST_SELLER_HALF_LIFE_DAYS = 30


def build_scorer(sales: Sales, mined: Mined, **settings: object) -> Scorer:
    """`settings` are further fields of the manifest."""
    rules = mined.rules.filter(gives_offers(sales.items)).sort(rule_order(), maintain_order=True)
    used = pl.concat([rules["antecedent"].explode(), rules["consequent"].explode()]).unique()
    in_rules = mined.itemsets.spellings.is_in(used.implode()).to_numpy()
    as_codes = pl.List(pl.Enum(mined.itemsets.spellings.filter(in_rules)))
    left, right = (rules[side].cast(as_codes).to_physical().cast(pl.List(pl.Int32)) for side in rules.columns[:2])
    depth = int(left.list.len().to_numpy().max(initial=2))
    antecedents = np.stack([left.list.get(at, null_on_oob=True).fill_null(-1).to_numpy() for at in range(depth)])
    manifest = _manifest(sales, mined.itemsets.codes[in_rules].tolist()).model_copy(update=settings)
    return Scorer(manifest, antecedents, right.list.first().to_numpy(), rules["confidence"].to_numpy())


def _manifest(sales: Sales, rule_items: list[int]) -> Manifest:
    weights = recency(sales, BEST_SELLER_HALF_LIFE_DAYS)
    counts, masses = sales.parts.total(tally, weights)
    # Rounded, so that items that sold alike stay tied in whatever order their baskets were summed.
    shares = (masses / weights.total(np.sum)).round(12)
    sold = np.flatnonzero((counts > 0) & ~sales.virtual & ~sales.items["fee"].to_numpy())
    best_sellers = sold[np.argsort(-shares[sold], kind="stable")[:BEST_SELLERS]].tolist()
    positions = {code: position for position, code in enumerate(dict.fromkeys(rule_items + best_sellers))}
    items = sales.items[list(positions)]
    conditions: dict[str, dict[str, int]] = {}
    for position, (folded, feature) in enumerate(items.select("id", "feature").iter_rows()):
        if feature is not None:
            conditions.setdefault(feature, {})[folded.removeprefix(f"{feature}=")] = position
    return Manifest(
        items=items["item"].to_list(),
        labels=[Label(*row) for row in items.select("name", "category").iter_rows()],
        conditions=conditions,
        best_sellers=[(positions[code], shares[code]) for code in best_sellers],
    )
