"""Which methods fit a log, and the few settings at which each is tried."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias, get_args

import numpy as np
from scipy import sparse

from penchant_models.errors import BadInput
from penchant_models.matrices import binary
from penchant_models.recommend.config import Method, RecommenderConfig, Similarity
from penchant_models.recommend.log import Log
from penchant_models.recommend.methods.base import Model
from penchant_models.recommend.methods.ease import fit_ease
from penchant_models.recommend.methods.factors import fit_als, fit_svd
from penchant_models.recommend.methods.neighbours import fit_item_neighbours, fit_user_neighbours
from penchant_models.recommend.methods.ratings import fit_about_means, fit_slope_one

Fit: TypeAlias = Callable[[sparse.csr_array], Model]

# The sizes up to which a method takes seconds. One that is asked for by name may take `PATIENCE` times as long.
MAX_EASE_WORK = 10_000**3
MAX_DENSE_SCORES = 10**9
MAX_FACTOR_LINES = 2_000_000
MAX_CUSTOMER_PAIRS = 10**9
MAX_ITEM_PAIRS = 5 * 10**10
PATIENCE = 20


@dataclass(frozen=True)
class Variant:
    """A method at one setting."""

    method: Method
    settings: str
    fit_offers: Fit
    fit_ratings: Fit | None = None

    def fit(self, log: Log) -> Model:
        if self.method == "slope_one":
            return self.fit_offers(log.customer_ratings)
        if self.method == "ease":
            return self.fit_offers(log.together_with_variants)
        return self.fit_offers(binary(log.times) if self.method == "user_knn" else log.together)


def variants(log: Log, config: RecommenderConfig) -> tuple[list[Variant], dict[str, str]]:
    """What to try, and why each other method is left out. Best-sellers need no fit and are always compared."""
    chosen: list[Variant] = []
    left_out: dict[str, str] = {}
    for method in dict.fromkeys(config.method or get_args(Method)):
        reason = _misfit(method, log, PATIENCE if config.method else 1)
        if reason and config.method:
            raise BadInput(f"The method {method} {reason}.", "method")
        if reason:
            left_out[method] = reason
        else:
            chosen.extend(_variants(method, config))
    return chosen, left_out


def _misfit(method: Method, log: Log, patience: int) -> str | None:
    if method == "slope_one" and log.ratings is None:
        return "needs ratings"
    if method in ("user_knn", "slope_one") and log.times.nnz == 0:
        return "needs customers"
    rows, items = log.together.shape
    dense = items * (items + log.customer_count) / MAX_DENSE_SCORES
    factors = max(dense, log.together.nnz / MAX_FACTOR_LINES)
    shares_of_limit: dict[Method, float] = {
        "item_knn": _pairs(np.diff(log.together.indptr)) / MAX_ITEM_PAIRS,
        "user_knn": _pairs(np.bincount(log.times.indices)) / MAX_CUSTOMER_PAIRS,
        "ease": max(dense, (rows if 3 * rows < items else items) * items**2 / MAX_EASE_WORK),
        "als": factors,
        "svd": factors,
        "slope_one": max(dense, log.seen.nnz * (items + log.customer_count) / (10 * MAX_DENSE_SCORES)),
    }
    if (share := shares_of_limit.get(method, 0) / patience) > 1:
        return f"is too slow for {items:,} items in {log.orders.nnz:,} lines ({share:,.1f} times its limit)"
    return None


def _pairs(counts: np.typing.NDArray[np.integer]) -> int:
    return int(np.square(counts, dtype=np.int64).sum())


def _variants(method: Method, config: RecommenderConfig) -> Iterator[Variant]:
    def of(settings: str, fit: Fit, fit_residuals: Fit) -> Variant:
        return Variant(method, settings, fit, partial(fit_about_means, fit=fit_residuals))

    if method in ("item_knn", "user_knn"):
        fit_neighbours = fit_item_neighbours if method == "item_knn" else fit_user_neighbours
        kinds: tuple[Similarity, ...] = ("pearson", "jaccard") if config.rating else ("cosine", "jaccard")
        for kind in [config.similarity] if config.similarity else kinds:
            yield of(kind, partial(fit_neighbours, kind=kind), partial(fit_neighbours, kind=kind, average=True))
    elif method == "ease":
        for penalty in [config.regularization] if config.regularization else (40, 160, 640):
            fit: Fit = partial(fit_ease, regularization=penalty)
            yield of(f"regularization {penalty:g}", fit, fit)
    elif method == "svd":
        for factors in [config.factors] if config.factors else (8, 48):
            fit = partial(fit_svd, factors=factors, seed=config.seed)
            yield of(f"{factors} factors", fit, fit)
    elif method == "als":
        factors = config.factors or 48
        yield Variant(method, f"{factors} factors", partial(fit_als, factors=factors, seed=config.seed))
    elif method == "slope_one":
        yield Variant(method, "weighted", fit_slope_one, fit_slope_one)
