"""Tunes each method on one part of the held-out orders and measures it on another."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np

from penchant_models.config import Progress
from penchant_models.estimates import Estimate
from penchant_models.recommend.answers import method_answer
from penchant_models.recommend.cases import Cases, draw_situations
from penchant_models.recommend.log import Log
from penchant_models.recommend.measure import mean_ndcg, measure
from penchant_models.recommend.methods.base import Model
from penchant_models.recommend.methods.grid import Fit, Variant
from penchant_models.recommend.rating_error import RatingCases
from penchant_models.recommend.report import Result, Situation
from penchant_models.recommend.split import Split
from penchant_models.threads import spread, threads_for

TUNING_CASES: dict[Situation, int] = {"visit": 1_500, "anonymous_cart": 1_000, "one_item": 1_000}
MAX_THREADS = 2
"""Each method in the making holds a table of items × items, or blocks of one."""
TASTE_CASES = 5_000
TEST_CASES: dict[Situation, int] = {
    "visit": 2_000,
    "anonymous_cart": 1_000,
    "one_item": 1_000,
    "customer_alone": 2_000,
    "repeat": 700,
    "new": 1_000,
}


@dataclass(frozen=True)
class HeldOut:
    """What is asked of one part of the held-out orders."""

    cases: dict[Situation, Cases]
    ratings: RatingCases | None

    @classmethod
    def draw(cls, later: Log, past: Log, wanted: Mapping[Situation, int], rng: np.random.Generator) -> Self:
        cases = draw_situations(later, past, wanted, rng)
        return cls(cases, None if past.ratings is None or not past.seen.nnz else RatingCases.draw(later, past, rng))


class Tuned(NamedTuple):
    """A method at its best settings, with its NDCG on the tuning cases and its result on the test."""

    variant: Variant
    model: Model
    for_carts: float
    for_customers: float
    result: Result


def compare(
    variants: Sequence[Variant], split: Split, test: HeldOut, rng: np.random.Generator, progress: Progress
) -> list[Tuned]:
    past = split.past
    tuning = HeldOut.draw(split.tuning, past, TUNING_CASES, rng)
    carts = tuning.cases["anonymous_cart"] or tuning.cases["one_item"]
    # Where histories are the rows that methods learn from, every visit tests them, and visits are more plentiful.
    histories = tuning.cases["visit"]
    if not past.by_customer:  # a customer's picks are items that they have not had
        histories = draw_situations(split.tuning, past, {"customer_alone": TASTE_CASES}, rng)["customer_alone"]
        histories = histories.of_novelty("new", past) or histories

    def tuned(tried: list[Variant]) -> Tuned:
        variant, model = _best(tried, tuning.cases["visit"], past)
        rmse = rating_error([v.fit_ratings for v in tried if v.fit_ratings], tuning, test, past)
        metrics, _ = measure(method_answer(model, past), test.cases, past, rmse)
        result = Result(method=variant.method, settings=variant.settings, metrics=metrics)
        return Tuned(variant, model, _score(model, carts, past), _score(model, histories, past), result)

    methods = {method: list(group) for method, group in groupby(variants, lambda variant: variant.method)}
    slowest_first = sorted(methods, key=lambda method: method != "ease")
    threads, done = min(threads_for(2 * past.orders.nnz), MAX_THREADS), {}
    with closing(spread(tuned, map(methods.__getitem__, slowest_first), threads)) as results:
        for method in slowest_first:
            progress(f"Trying {method}")
            done[method] = next(results)
    return [done[method] for method in methods]


def _best(variants: Sequence[Variant], cases: Cases, past: Log) -> tuple[Variant, Model]:
    """Goes through the settings until one is no better than the last."""
    best = variants[0], variants[0].fit(past)
    best_score = _score(best[1], cases, past) if variants[1:] else 0
    for variant in variants[1:]:
        model = variant.fit(past)
        if (score := _score(model, cases, past)) <= best_score:
            break
        best, best_score = (variant, model), score
    return best


def _score(model: Model, cases: Cases, past: Log) -> float:
    return mean_ndcg(cases, method_answer(model, past)(cases))


def rating_error(fits: Sequence[Fit], tuning: HeldOut, test: HeldOut, past: Log) -> Estimate | None:
    """Measures on the test the rating error of whichever fit errs least on the tuning cases."""
    if not fits or tuning.ratings is None or test.ratings is None:
        return None
    rmse = tuning.ratings.rmse
    models = (fit(past.customer_ratings) for fit in fits)
    return test.ratings.rmse(min(models, key=lambda model: error.value if (error := rmse(model)) else 0))
