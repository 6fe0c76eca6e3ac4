"""Turns fitted methods into what serving needs: tables about items, and a profile for each customer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from threadpoolctl import threadpool_limits

from penchant_models.items import recent_shares
from penchant_models.recommend.evidence import Knowledge
from penchant_models.recommend.links import Links, links_of
from penchant_models.recommend.log import Log, binary
from penchant_models.recommend.methods.base import Model, best_items
from penchant_models.recommend.profile import FRESH_SPEED, HAD, TASTE, Profile
from penchant_models.strongest import Ranked, diagonal, strongest

MAX_LINKS = 2_400_000
"""In the main table, whatever the size of the catalogue, as long as each item keeps `MIN_DEPTH`."""
MIN_DEPTH, MAX_DEPTH = 16, 128
GROUP_SELLERS = 100
GROUP_PRIOR_ORDERS = 20.0
"""A group's sales are mixed with this many average orders, so that a small group's list is not noise."""
SELLERS_SPEED = 3.0
MAX_HAD = 1_000
TASTE_SIZE = 40
CAUSES, CAUSE_DEPTH = 64, 48
CUSTOMERS_PER_BLOCK = 4_096


def knowledge_of(log: Log, models: Sequence[Model], level_count: int) -> Knowledge:
    """`models` answer carts, the best first; there may be none."""
    count = log.item_count
    depth = min(int(np.clip(MAX_LINKS // count, MIN_DEPTH, MAX_DEPTH)), count)
    tables = [_links(model, count, depth // (1 + 3 * place) or 1) for place, model in enumerate(models)]
    shares, recent = _shares(log, 1), _shares(log, SELLERS_SPEED)
    sellers = np.argsort(-recent, kind="stable").astype(np.int32)
    buyers, bought = binary(log.times).sum(axis=0), log.times.sum(axis=0)
    sales = [np.log(0.05 + share / max(share.mean(), 1e-30)) for share in (shares, _shares(log, 2 * FRESH_SPEED))]
    groups = _group_sellers(log, level_count, recent)
    return Knowledge(
        links=tables[0] if tables else links_of(np.full((count, 1), count), np.zeros((count, 1), np.float32)),
        second_links=tables[1] if len(tables) > 1 else None,
        traits=np.array([*sales, (bought - buyers) / (bought + 5)], np.float32),
        sellers=sellers,
        shares=recent[sellers],
        group_sellers=groups.columns,
        group_shares=groups.scores,
        half_life_days=log.half_life_days,
        repeats=log.repeats,
    )


def _links(model: Model, count: int, depth: int) -> Links:
    """What the model answers to each item alone. Summing these is exact for a linear model, but for the links cut."""
    return links_of(*best_items(model, diagonal(count), diagonal(count), depth, signed=True))


def _shares(log: Log, speed: float) -> NDArray[np.float32]:
    lines = log.orders.tocoo()
    shares = recent_shares(lines.col, lines.row, -log.days, log.item_count, log.half_life_days / speed)
    return shares.astype(np.float32)


def _group_sellers(log: Log, level_count: int, overall: NDArray[np.float32]) -> Ranked:
    known, weights = np.flatnonzero(log.levels >= 0), log.fading(SELLERS_SPEED)
    members = sparse.csr_array((weights[known], (log.levels[known], known)), (level_count, len(weights)))
    sales, orders = members @ log.orders, members.sum(axis=1)[:, None] + GROUP_PRIOR_ORDERS
    return strongest(
        lambda rows: (sales[rows].toarray() + GROUP_PRIOR_ORDERS * overall) / orders[rows],
        sparse.csr_array(sales.shape),
        GROUP_SELLERS,
    )


@dataclass(frozen=True)
class Profiler:
    """Makes profiles a block of customers at a time, so that they need never all be in memory."""

    log: Log
    model: Model | None
    links: Links

    def profiles(self, customers: NDArray[Any], ignored: NDArray[np.bool_] | None = None) -> Iterator[Profile]:
        """The `ignored` items leave no trace in any profile."""
        log = self.log
        weights, fresh_weights = log.fading(), log.fading(FRESH_SPEED)
        owners, fresh_owners = log.owners(weights), log.owners(fresh_weights)
        kept = sparse.diags_array(np.ones(log.item_count) if ignored is None else ~ignored, dtype=np.float32)
        for start in range(0, len(customers), CUSTOMERS_PER_BLOCK):
            block = customers[start : start + CUSTOMERS_PER_BLOCK]
            seen, faded = log.seen[block] @ kept, owners[block] @ log.orders
            had = _had(seen, log.times[block], faded, fresh_owners[block] @ log.orders)
            tastes = self._tastes(log.history[block] * _listed(had, seen), seen)
            levels, orders = log.customer_levels[block].tolist(), owners[block].sum(axis=1).tolist()
            for row, (items, scores) in enumerate(zip(*tastes, strict=True)):
                own = had[seen.indptr[row] : seen.indptr[row + 1]][:MAX_HAD]
                yield Profile(levels[row], orders[row], own, self._taste(items, scores, own))

    def _tastes(self, history: sparse.csr_array, seen: sparse.csr_array) -> Ranked:
        nothing = sparse.csr_array(seen.shape, dtype=np.float32)
        if self.model is None:
            return strongest(lambda rows: nothing[rows], nothing, 1)
        with threadpool_limits(1, "blas"):  # as in `fit`, which may have returned by now
            return best_items(self.model, history, nothing if self.log.repeats else seen, TASTE_SIZE)

    def _taste(self, items: NDArray[np.int32], scores: NDArray[np.float32], had: NDArray[Any]) -> NDArray[Any]:
        taste = np.empty(np.count_nonzero(scores) if len(had) else 0, TASTE)
        if count := len(taste):
            strongest_had = had[:CAUSES]
            causes = strongest_had["item"].tolist()
            pull = self.links.pull(causes, np.sqrt(strongest_had["faded"], dtype=np.float32), CAUSES * CAUSE_DEPTH)
            closest = pull.spread(self.links.places(items[:count]), count)[:, 1:].argmax(axis=0)
            taste["item"], taste["score"] = items[:count], scores[:count] / scores[0]
            taste["cause"] = strongest_had["item"].take(closest)
        return taste


def _listed(had: NDArray[Any], seen: sparse.csr_array) -> sparse.csr_array:
    """1 for the items that each profile lists. Only these shape its taste, so a server can tell what went into it."""
    places = np.arange(seen.nnz) - np.repeat(seen.indptr[:-1], np.diff(seen.indptr))
    return sparse.csr_array(
        ((places < MAX_HAD).astype(np.float32), had["item"].astype(np.int32), seen.indptr), seen.shape
    )


def _had(
    seen: sparse.csr_array, times: sparse.csr_array, faded: sparse.csr_array, fresh: sparse.csr_array
) -> NDArray[Any]:
    """A record for each entry of `seen`, row by row, the strongest of each row first."""
    had = np.empty(seen.nnz, HAD)
    rows = np.repeat(np.arange(seen.shape[0]), np.diff(seen.indptr))
    had["item"] = seen.indices
    for name, matrix in (("times", times), ("faded", faded), ("fresh", fresh)):
        matrix.sort_indices()
        had[name] = np.minimum(matrix[rows, seen.indices], np.finfo(np.float16).max) if seen.nnz else 0
    return np.asarray(had[np.lexsort((had["item"], -had["faded"].astype(np.float32), rows))])
