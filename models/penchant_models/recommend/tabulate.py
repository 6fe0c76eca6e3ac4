"""Turns fitted methods into the tables about items that a server holds."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from penchant_models.links import Links, links_of
from penchant_models.matrices import binary, diagonal, nothing
from penchant_models.recommend.evidence import ItemTables
from penchant_models.recommend.log import Log
from penchant_models.recommend.methods.base import Model, best_items
from penchant_models.recommend.profile import FRESH_SPEED
from penchant_models.strongest import Ranked, strongest

MAX_LINKS = 2_400_000
"""In the main table, whatever the size of the catalogue, as long as each item keeps `MIN_DEPTH`."""
MIN_DEPTH, MAX_DEPTH = 16, 128
GROUP_SELLERS = 100
GROUP_PRIOR_ORDERS = 20.0
"""A group's sales are mixed with this many average orders, so that a small group's list is not noise."""
SELLERS_SPEED = 3.0
REGULARS = 15
HABIT = 0.5
OLD_HALF_LIVES = 3.0


def tabulate(log: Log, models: Sequence[Model], level_count: int) -> ItemTables:
    """`models` answer carts, the best first; there may be none."""
    count = log.item_count
    depth = min(int(np.clip(MAX_LINKS // count, MIN_DEPTH, MAX_DEPTH)), count)
    links = [_links(model, count, depth // (1 + 3 * place) or 1) for place, model in enumerate(models)]
    links = links or [links_of(np.full((count, 1), count), np.zeros((count, 1), np.float32))]
    recent = log.shares(SELLERS_SPEED)
    sellers = np.argsort(-recent, kind="stable").astype(np.int32)
    groups = _group_sellers(log, level_count, recent)
    return ItemTables(
        links=links[0],
        second_links=links[1] if len(links) > 1 else None,
        traits=_traits(log, links[0]),
        sellers=sellers,
        shares=recent[sellers],
        group_sellers=groups.columns,
        group_shares=groups.scores,
        half_life_days=log.half_life_days,
        repeats=log.repeats,
        regulars=REGULARS,
        habit=HABIT,
    )


def _traits(log: Log, links: Links) -> NDArray[np.float32]:
    """Times are in half-lives, so that the traits of a shorter log mean the same."""
    count, lines = log.item_count, log.orders.tocoo()
    sales, fresh, latest = (
        np.log(0.05 + shares / max(shares.mean(), 1e-30))
        for shares in map(log.shares, (1, 2 * FRESH_SPEED, 6 * FRESH_SPEED))
    )
    buyers, bought = binary(log.times).sum(axis=0), log.times.sum(axis=0)
    sizes = np.log1p(np.diff(log.orders.indptr))
    order_size = (sizes @ log.orders + 3 * sizes[lines.row].mean()) / (log.orders.sum(axis=0) + 3)
    ages = np.minimum((log.days.max() - log.days) / log.half_life_days, OLD_HALF_LIVES)[lines.row]
    age, idle, best_linked = np.zeros(count), np.full(count, OLD_HALF_LIVES), np.zeros(count + 1, np.float32)
    np.maximum.at(age, lines.col, ages)
    np.minimum.at(idle, lines.col, ages)
    np.maximum.at(best_linked, links.items.ravel(), links.weights.ravel())
    linked = np.bincount(links.items.ravel(), np.maximum(links.weights, 0).ravel(), count + 1)
    traits = [sales, fresh, (bought - buyers) / (bought + 5), np.log(age + 0.01), order_size, latest]
    return np.array([*traits, np.log(idle + 0.01), np.log1p(linked[:count]), best_linked[:count]], np.float32)


def _links(model: Model, count: int, depth: int) -> Links:
    """What the model answers to each item alone. Summing these is exact for a linear model, but for the links cut."""
    return links_of(*best_items(model, diagonal(count), diagonal(count), depth, signed=True))


def _group_sellers(log: Log, level_count: int, overall: NDArray[np.float32]) -> Ranked:
    known, weights = np.flatnonzero(log.levels >= 0), log.fading(SELLERS_SPEED)
    members = sparse.csr_array((weights[known], (log.levels[known], known)), (level_count, len(weights)))
    sales, orders = members @ log.orders, members.sum(axis=1)[:, None] + GROUP_PRIOR_ORDERS
    return strongest(
        lambda rows: (sales[rows].toarray() + GROUP_PRIOR_ORDERS * overall) / orders[rows],
        nothing(*sales.shape),
        GROUP_SELLERS,
    )
