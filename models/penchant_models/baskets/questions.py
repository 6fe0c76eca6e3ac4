"""Questions that are answered from the baskets themselves."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from penchant_models.baskets.baskets import Baskets, Counts, find_items, names_of, starts_of
from penchant_models.baskets.queries import Companion, CompanionQuery, Companions
from penchant_models.errors import BadInput
from penchant_models.values import as_id


def prospects(baskets: Baskets, left: Sequence[str], right: Sequence[str]) -> pl.Series:
    """The customers who, over all their baskets, bought everything on the left but not everything on the right."""
    histories = by_customer(baskets)
    has_left = _how_many(histories, left, "left") == len(left)
    has_right = _how_many(histories, right, "right") == len(right)
    return histories.customers.filter(has_left & ~has_right)


def companions(baskets: Baskets, query: CompanionQuery) -> Companions:
    """What else is in the baskets that hold the items, commonest first."""
    similar = None
    if query.like is not None:
        similar = similar_customers(baskets, query.like, query.min_similarity)
        baskets = baskets.only(baskets.customers.is_in(similar.implode()).fill_null(False).to_numpy())
    wanted = tuple(dict.fromkeys(query.item))
    matching = baskets.only(_how_many(baskets, wanted, "item") >= max(len(wanted) - query.all_but_one, 1))
    others = (matching.counts > 0) & ~baskets.virtual & ~find_items(baskets.items, wanted)
    share = pl.col("count") / len(matching)
    found = (
        pl.DataFrame({"item": baskets.items["item"], "count": matching.counts, "anywhere": baskets.counts})
        .filter(others)
        .select("item", "count", share=share, lift=share * len(baskets) / pl.col("anywhere"))
        .sort("count", "lift", descending=True, maintain_order=True)
    )
    page = found.slice(query.offset, query.limit)
    return Companions(
        total=len(found),
        rows=[Companion(**row) for row in page.iter_rows(named=True)],
        names=names_of(baskets.items, page["item"].to_list()),
        baskets=len(matching),
        similar_customers=None if similar is None else len(similar),
    )


def similar_customers(baskets: Baskets, customer: str, min_similarity: float) -> pl.Series:
    """The customers whose items have a cosine above `min_similarity` with this customer's, who is one of them."""
    histories = by_customer(baskets)
    own = histories.only((histories.customers == as_id(customer)).to_numpy())
    if not own.sizes.any():
        raise BadInput(f"There are no purchases by the customer {customer!r}.", "like")
    shared = histories.holding((own.counts > 0) & ~own.virtual)
    return histories.customers.filter(shared > min_similarity * np.sqrt(histories.sizes * own.sizes[0]))


def by_customer(baskets: Baskets) -> Baskets:
    """A basket for each known customer, in order of id, with everything that they bought."""
    known = baskets.only(baskets.customers.is_not_null().to_numpy())
    customer_of = known.customers.rank("dense").to_numpy().astype(np.int64) - 1
    pairs = pl.Series(customer_of[known.owners] * len(known.items) + known.codes).sort().unique(maintain_order=True)
    owners, codes = np.divmod(pairs.to_numpy(), len(known.items))
    customers = known.customers.unique().sort()
    starts = starts_of(np.bincount(owners, minlength=len(customers)))
    return Baskets(starts, codes.astype(np.int32), known.items, customers.to_frame("customer"))


def _how_many(baskets: Baskets, wanted: Sequence[str], field: str) -> Counts:
    """How many of `wanted` each basket has. One that names several items, as a category does, is met by any of them."""
    met = np.zeros(len(baskets), np.int64)
    for text in wanted:
        met += baskets.holding(find_items(baskets.items, [text], field)) > 0
    return met
