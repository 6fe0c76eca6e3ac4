"""The one interface of every method."""

from typing import Protocol

from scipy import sparse

from penchant_models.strongest import Ranked, Scores, strongest


class Model(Protocol):
    def scores(self, rows: sparse.csr_array) -> Scores:
        """Shoppers × items → shoppers × items. A row is a cart or a history, and need not have been seen in fitting."""


def best_items(
    model: Model, rows: sparse.csr_array, without: sparse.csr_array, count: int, *, signed: bool = False
) -> Ranked:
    """Each row's `count` best items, apart from those in the same row of `without`."""
    return strongest(lambda block: model.scores(rows[block]), without, count, signed=signed)
