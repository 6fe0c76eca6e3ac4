"""The learned blend: a network with one small hidden layer, from a candidate's features to its score."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Blend(NamedTuple):
    weights: NDArray[np.float32]
    """Units × features."""
    biases: NDArray[np.float32]
    """Units × 1."""
    output: NDArray[np.float32]

    def units(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        sums: NDArray[np.float32] = self.weights @ features
        sums += self.biases
        np.maximum(sums, 0, out=sums)
        return sums

    def shares(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        """Each candidate's chance of being the one that the shopper wants, if one of them is."""
        logits = self.output @ self.units(features)
        odds: NDArray[np.float32] = np.exp(logits - np.maximum.reduce(logits, initial=-np.inf))
        odds /= np.add.reduce(odds)
        return odds
