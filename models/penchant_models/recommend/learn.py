"""Fits the blend by softmax cross-entropy over each case's candidates, with Adam (Kingma and Ba 2015)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from penchant_models.recommend import features as row
from penchant_models.recommend.blend import Blend
from penchant_models.recommend.evidence import Evidence

UNITS = 24
CASES_PER_BATCH = 48
EPOCHS = 8
MIN_STEPS = 200
LEARNING_RATE = 0.02
PRIOR = 2.0
"""Weight decay is this over the number of distinct facts, so that little data gives a plain blend."""
TRAIT_PRIOR = 3.0
"""Weights on traits decay by this more, over the number of items. Among few, traits would only tell them apart."""
UNLIKELY_KEPT = 0.2
"""Most candidates have little to speak for them. Only this share of those is kept, each standing for the others."""
_SPEAKS_FOR = np.zeros(row.FEATURES, np.float32)
_SPEAKS_FOR[[row.PULL_SHARE, row.NEXT_DOOR, row.FADED_SHARE, row.SUITS]] = 1, 0.5, 1, 0.3


class Batch(NamedTuple):
    """The candidates of several cases, side by side."""

    features: NDArray[np.float32]
    sizes: NDArray[np.intp]
    wanted: NDArray[np.float32]
    """Each candidate's share of what was still to be bought in its case."""
    stands_for: NDArray[np.float32]


class Lessons:
    """Gathers the cases in which some candidate was bought, and learns a blend from all that it has so far."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._cases: list[Batch] = []
        self.facts: set[tuple[int, int]] = set()
        """A distinct (person, item) for each case. Many cases may repeat one."""

    def add(self, evidence: Evidence, rest: NDArray[np.int32], person: int) -> None:
        """`rest` holds the items that the shopper went on to buy."""
        items, features = evidence.items, evidence.features
        bought = items == rest[0] if len(rest) == 1 else (items == rest[:, None]).any(axis=0)
        if not len(found := items[bought]):
            return
        self.facts.add((person, int(found[0])))
        shares = np.minimum(np.maximum(_SPEAKS_FOR @ features + bought, UNLIKELY_KEPT), 1)
        kept = (self._rng.random(len(items), np.float32) < shares).nonzero()[0]
        wanted = bought.take(kept) * np.float32(1 / len(rest))
        self._cases.append(Batch(features.take(kept, axis=1), np.array([len(kept)]), wanted, 1 / shares.take(kept)))

    def learn(self) -> Blend:
        cases = [self._cases[index] for index in self._rng.permutation(len(self._cases))]
        batches = [
            Batch(*(np.concatenate(parts, axis=-1) for parts in zip(*cases[at : at + CASES_PER_BATCH], strict=True)))
            for at in range(0, len(cases), CASES_PER_BATCH)
        ]
        sample = np.hstack([batch.features for batch in batches[:50]])
        means, spreads = sample.mean(axis=1, keepdims=True), sample.std(axis=1, keepdims=True)
        # A feature that never varied gets no weight, so that it cannot mislead when it does.
        scales = np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 1e-4)
        batches = [batch._replace(features=(batch.features - means) * scales) for batch in batches]
        decay = PRIOR / len(self.facts)
        by_feature = np.full(row.FEATURES, decay, np.float32)
        by_feature[row.TRAITS] = by_feature[-row.VISIT_TRAITS :] = decay + TRAIT_PRIOR / len({i for _, i in self.facts})
        blend = _descend(batches, (by_feature, decay, decay), self._rng)
        weights = blend.weights * scales.T
        return Blend(weights, blend.biases - weights @ means, blend.output)


def _descend(batches: list[Batch], decays: tuple[NDArray[np.float32] | float, ...], rng: np.random.Generator) -> Blend:
    shapes = [(UNITS, len(batches[0].features)), (UNITS, 1), (UNITS,)]
    blend = Blend(*(0.2 * rng.standard_normal(shape, np.float32) for shape in shapes))
    means, squares = [np.zeros_like(part) for part in blend], [np.zeros_like(part) for part in blend]
    steps = max(EPOCHS * len(batches), MIN_STEPS)
    for step in range(1, steps + 1):
        rate = LEARNING_RATE * (1 - step / steps) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        gradients = gradient(blend, batches[step % len(batches)])
        for part, slope, mean, square, decay in zip(blend, gradients, means, squares, decays, strict=True):
            slope += decay * part
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            part -= rate * mean / (np.sqrt(square) + 1e-8)
    return blend


def gradient(blend: Blend, batch: Batch) -> Blend:
    """The gradient of the mean cross-entropy."""
    units = blend.units(batch.features)
    logits, starts = blend.output @ units, np.cumsum(batch.sizes) - batch.sizes
    errors = batch.stands_for * np.exp(logits - np.repeat(np.maximum.reduceat(logits, starts), batch.sizes))
    errors *= np.repeat(np.add.reduceat(batch.wanted, starts) / np.add.reduceat(errors, starts), batch.sizes)
    errors -= batch.wanted
    errors /= len(starts)
    errors[np.abs(errors) < 1e-12] = 0  # subnormal numbers are a hundred times slower
    active = (units > 0).astype(np.float32)
    output = blend.output[:, None]
    return Blend(output * (active @ (batch.features * errors).T), output * (active @ errors)[:, None], units @ errors)
