"""RMSE: a fifth of the held-out ratings are hidden, and predicted from all that else their customers rated."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from penchant_models.estimates import Estimate
from penchant_models.matrices import binary
from penchant_models.recommend.log import Log
from penchant_models.recommend.methods.base import Model
from penchant_models.strongest import BLOCK_CELLS

HIDDEN_SHARE = 0.2
MAX_CUSTOMERS = 1_000


@dataclass(frozen=True)
class RatingCases:
    known: sparse.csr_array
    hidden: sparse.csr_array
    highest: float

    @classmethod
    def draw(cls, later: Log, past: Log, rng: np.random.Generator) -> Self:
        customers = rng.permutation(np.unique(later.customers[later.customers >= 0]))[:MAX_CUSTOMERS]
        before, after = past.customer_ratings[customers], later.customer_ratings[customers]
        before = before - before * binary(after)
        hidden = after.copy()
        hidden.data *= rng.random(hidden.nnz) < HIDDEN_SHARE
        hidden.eliminate_zeros()
        return cls(before + (after - hidden), hidden, float(past.customer_ratings.data.max(initial=1)))

    def rmse(self, model: Model) -> Estimate | None:
        if self.hidden.nnz == 0:
            return None
        step = max(1, BLOCK_CELLS // self.known.shape[1])
        errors = [self._errors(model, slice(start, start + step)) for start in range(0, self.known.shape[0], step)]
        square = Estimate.of(np.concatenate(errors) ** 2, self.hidden.nonzero()[0], most=self.highest**2)
        return Estimate(value=square.value**0.5, low=square.low**0.5, high=square.high**0.5)

    def _errors(self, model: Model, rows: slice) -> NDArray[np.float32]:
        hidden = self.hidden[rows]
        return np.asarray(np.clip(model.scores(self.known[rows])[hidden.nonzero()], 1, self.highest) - hidden.data)
