"""k-means on SHAP values, with k chosen by stability (Ben-David, von Luxburg and Pál 2006)."""

from dataclasses import dataclass
from functools import reduce
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from penchant_models.arrays import Floats
from penchant_models.errors import BadInput
from penchant_models.segments.report import Candidate

MAX_SEGMENTS = 8
SAMPLES = 4
SAMPLE_ROWS = 2000
STABLE = 0.85
MIN_GAIN, MIN_SCORE_GAIN = 0.05, 0.02
"""One more segment must explain this much more of the variance in the reasons, or this much more in the score."""
MIN_SHARE = 0.01


@dataclass(frozen=True, slots=True)
class Clustering:
    centres: Floats
    stability: float
    candidates: tuple[Candidate, ...]


@dataclass(frozen=True, slots=True)
class _Trial:
    candidate: Candidate
    centres: Floats
    smallest_share: float


def cluster(shap: NDArray[np.float32], weights: Floats, wanted: int | None, rng: np.random.Generator) -> Clustering:
    """Centres for `wanted` segments, or else for the most that are stable and that each add something."""
    points = shap.astype(np.float64)
    samples = np.array_split(rng.permutation(len(points))[: SAMPLES * SAMPLE_ROWS], SAMPLES)
    kinds = min(_count_kinds(points[sample]) for sample in samples)
    if wanted and wanted > kinds:
        raise BadInput(f"The SHAP values tell only {kinds} kinds of visitor apart, not {wanted}.", "segments")
    counts = [wanted] if wanted else range(2, min(kinds, MAX_SEGMENTS) + 1)
    if not counts:
        return Clustering(np.average(points, axis=0, weights=weights)[None], 1.0, ())
    # On several threads, the order of k-means' sums, and so its last digits, would vary from run to run.
    with threadpool_limits(1), config_context(assume_finite=True, skip_parameter_validation=True):
        trials = [_try(count, points, weights, samples, rng) for count in counts]
        chosen = _choose(trials)
        final = KMeans(len(chosen.centres), init=chosen.centres, n_init=1).fit(points, sample_weight=weights)
    return Clustering(final.cluster_centers_, chosen.candidate.stability, tuple(trial.candidate for trial in trials))


def _count_kinds(points: Floats) -> int:
    """Distinct rows, not counting differences of rounding. A mixture of the columns stands in for the whole row."""
    return len(np.unique((points @ np.sqrt(np.arange(2, 2 + points.shape[1]))).round(5)))


def _try(
    count: int, points: Floats, weights: Floats, samples: list[NDArray[np.intp]], rng: np.random.Generator
) -> _Trial:
    """Clusters each sample apart, then has every clustering label all the samples' rows."""
    fits = [
        KMeans(count, n_init=3, tol=1e-3, random_state=rng.integers(2**31)).fit(
            points[rows], sample_weight=weights[rows]
        )
        for rows in samples
    ]
    rows = np.concatenate(samples)
    points, weights = points[rows], weights[rows]
    labels = [fit.predict(points) for fit in fits]
    stability = np.mean([adjusted_rand_index(one, other) for one, other in combinations(labels, 2)])
    offsets = [points - fit.cluster_centers_[own] for fit, own in zip(fits, labels, strict=True)]
    best = int(np.argmin([_spread(offset, weights) for offset in offsets]))
    within, overall = offsets[best], points - np.average(points, axis=0, weights=weights)
    candidate = Candidate(
        segments=count,
        stability=stability,
        explained=_explained(within, overall, weights),
        score_explained=_explained(within.sum(axis=1, keepdims=True), overall.sum(axis=1, keepdims=True), weights),
    )
    shares = np.bincount(labels[best], weights, count) / weights.sum()
    return _Trial(candidate, fits[best].cluster_centers_, float(shares.min()))


def adjusted_rand_index(one: NDArray[np.intp], other: NDArray[np.intp]) -> float:
    """Hubert and Arabie (1985). scikit-learn's takes as long to check the labels as k-means to find them."""
    cells = one * (other.max() + 1) + other
    both, first, second = ((sizes * (sizes - 1.0)).sum() for sizes in map(np.bincount, (cells, one, other)))
    chance, most = first * second / (len(one) * (len(one) - 1)), (first + second) / 2
    return float((both - chance) / (most - chance)) if most > chance else 1.0


def _spread(offsets: Floats, weights: Floats) -> float:
    return float(np.einsum("ij,ij,i->", offsets, offsets, weights))


def _explained(within: Floats, overall: Floats, weights: Floats) -> float:
    return 1 - _spread(within, weights) / total if (total := _spread(overall, weights)) else 0.0


def _choose(trials: list[_Trial]) -> _Trial:
    """Two segments are nearly always stable and say little, so a finer stable clustering wins if it adds enough."""
    sizeable = [trial for trial in trials if trial.smallest_share >= MIN_SHARE] or trials
    stable = [trial for trial in sizeable if trial.candidate.stability >= STABLE]
    if not stable:
        return max(sizeable, key=lambda trial: trial.candidate.stability)
    return reduce(lambda kept, finer: finer if _adds_enough(finer.candidate, kept.candidate) else kept, stable)


def _adds_enough(finer: Candidate, coarser: Candidate) -> bool:
    added = finer.segments - coarser.segments
    return (
        finer.explained - coarser.explained >= MIN_GAIN * added
        or finer.score_explained - coarser.score_explained >= MIN_SCORE_GAIN * added
    )
