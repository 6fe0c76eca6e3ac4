"""Works out each customer's profile from their orders."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from threadpoolctl import threadpool_limits

from penchant_models.links import Links
from penchant_models.matrices import nothing, scale_rows
from penchant_models.recommend.log import Log
from penchant_models.recommend.methods.base import Model, best_items
from penchant_models.recommend.profile import FRESH_SPEED, HAD, TASTE, Profile
from penchant_models.strongest import Ranked, strongest

MAX_HAD = 1_000
TASTE_SIZE = 50
CAUSES, CAUSE_DEPTH = 48, 32
CUSTOMERS_PER_BLOCK = 4_096


@dataclass(frozen=True)
class Profiler:
    """Makes profiles a block of customers at a time, so that they need never all be in memory."""

    log: Log
    models: Sequence[Model]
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
        """Picks are items that the customer has not had. Each method's are scaled to a best of 1, and added up."""
        total = empty = nothing(*seen.shape)
        for model in self.models:
            with threadpool_limits(1, "blas"):  # as in `fit`, which may have returned by now
                picks = best_items(model, history, seen, TASTE_SIZE)
            total = total + scale_rows(picks.as_matrix(seen.shape[1]), 1 / np.maximum(picks.scores[:, 0], 1e-30))
        return strongest(lambda rows: total[rows], empty, TASTE_SIZE)

    def _taste(self, items: NDArray[np.int32], scores: NDArray[np.float32], had: NDArray[Any]) -> NDArray[Any]:
        taste = np.empty(np.count_nonzero(scores) if len(had) else 0, TASTE)
        if count := len(taste):
            strongest_had = had[:CAUSES]
            causes = strongest_had["item"].tolist()
            weights = np.sqrt(strongest_had["faded"], dtype=np.float32)
            pull = self.links.pull(causes, CAUSES * CAUSE_DEPTH).weighted(weights)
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
