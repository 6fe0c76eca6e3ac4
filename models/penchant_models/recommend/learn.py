"""Fits the blend by softmax cross-entropy over each case's candidates, with Adam (Kingma and Ba 2015)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from penchant_models.recommend.blend import Blend

UNITS = 24
CASES_PER_BATCH = 48
EPOCHS = 8
MIN_STEPS = 200
LEARNING_RATE = 0.02
PRIOR = 2.0
"""Weight decay is this over the number of distinct facts, so that little data gives a plain blend."""


class Example(NamedTuple):
    features: NDArray[np.float32]
    """Features × candidates."""
    wanted: int


class _Batch(NamedTuple):
    features: NDArray[np.float32]
    starts: NDArray[np.intp]
    sizes: NDArray[np.intp]
    wanted: NDArray[np.intp]


def learn_blend(examples: Sequence[Example], facts: int, rng: np.random.Generator) -> Blend:
    """`facts` counts the distinct (person, item) among the examples, which may repeat one many times."""
    shuffled = [examples[index] for index in rng.permutation(len(examples))]
    batches = [_batch(shuffled[at : at + CASES_PER_BATCH]) for at in range(0, len(shuffled), CASES_PER_BATCH)]
    sample = np.hstack([batch.features for batch in batches[:50]])
    means, spreads = sample.mean(axis=1, keepdims=True), sample.std(axis=1, keepdims=True)
    # A feature that never varied gets no weight, so that it cannot mislead when it does.
    scales = np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 1e-4)
    batches = [batch._replace(features=(batch.features - means) * scales) for batch in batches]
    blend = _descend(batches, PRIOR / facts, rng)
    weights = blend.weights * scales.T
    return Blend(weights, blend.biases - weights @ means, blend.output)


def _batch(examples: Sequence[Example]) -> _Batch:
    sizes = np.array([example.features.shape[1] for example in examples])
    starts = np.cumsum(sizes) - sizes
    features = np.hstack([example.features for example in examples])
    return _Batch(features, starts, sizes, starts + [example.wanted for example in examples])


def _descend(batches: list[_Batch], decay: float, rng: np.random.Generator) -> Blend:
    shapes = [(UNITS, len(batches[0].features)), (UNITS, 1), (UNITS,)]
    blend = Blend(*(0.2 * rng.standard_normal(shape, np.float32) for shape in shapes))
    means, squares = [np.zeros_like(part) for part in blend], [np.zeros_like(part) for part in blend]
    steps = max(EPOCHS * len(batches), MIN_STEPS)
    for step in range(1, steps + 1):
        rate = LEARNING_RATE * (1 - step / steps) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        gradients = gradient(blend, batches[step % len(batches)])
        for part, slope, mean, square in zip(blend, gradients, means, squares, strict=True):
            slope += decay * part
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            part -= rate * mean / (np.sqrt(square) + 1e-8)
    return blend


def gradient(blend: Blend, batch: _Batch) -> Blend:
    """The gradient of the mean cross-entropy."""
    units = blend.units(batch.features)
    logits = blend.output @ units
    errors = np.exp(logits - np.repeat(np.maximum.reduceat(logits, batch.starts), batch.sizes))
    errors /= np.repeat(np.add.reduceat(errors, batch.starts), batch.sizes)
    errors[batch.wanted] -= 1
    errors /= len(batch.starts)
    errors[np.abs(errors) < 1e-12] = 0  # subnormal numbers are a hundred times slower
    active = (units > 0).astype(np.float32)
    output = blend.output[:, None]
    return Blend(output * (active @ (batch.features * errors).T), output * (active @ errors)[:, None], units @ errors)
