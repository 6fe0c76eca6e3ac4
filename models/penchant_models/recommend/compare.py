"""Tunes each method on one part of the held-out orders and measures it on another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np

from penchant_models.config import Progress
from penchant_models.estimates import Estimate
from penchant_models.recommend.cases import Cases, Split, draw_cases
from penchant_models.recommend.log import Log
from penchant_models.recommend.measure import SITUATIONS, mean_ndcg, measure, method_answer
from penchant_models.recommend.methods.base import Model
from penchant_models.recommend.methods.grid import Fit, Variant
from penchant_models.recommend.rating_error import RatingCases
from penchant_models.recommend.report import Result, Situation

TUNING_CASES = 1_500
TEST_CASES = 2_000


@dataclass(frozen=True)
class Exam:
    """The cases of one part of the held-out orders, in each situation."""

    told: dict[Situation, Cases]
    ratings: RatingCases | None

    @classmethod
    def draw(cls, later: Log, past: Log, size: int, rng: np.random.Generator) -> Self:
        cases = draw_cases(later, past, size, rng)
        ratings = None if past.ratings is None or not past.seen.nnz else RatingCases.draw(later, past, rng)
        return cls({situation: cases.told(situation, past) for situation in SITUATIONS}, ratings)


class Entrant(NamedTuple):
    """A method at its best settings, with its NDCG on the tuning cases and its result on the test."""

    variant: Variant
    model: Model
    for_carts: float
    for_customers: float
    result: Result


def compare(
    variants: Sequence[Variant], split: Split, test: Exam, rng: np.random.Generator, progress: Progress
) -> Iterator[Entrant]:
    past = split.past
    tuning = Exam.draw(split.tuning, past, TUNING_CASES, rng)
    carts = tuning.told["anonymous_cart"] if len(tuning.told["anonymous_cart"]) else tuning.told["one_item"]
    # Where histories are the rows that methods learn from, every visit tests them, and visits are more plentiful.
    histories = tuning.told["visit" if past.by_customer else "customer_alone"]
    for method, group in groupby(variants, lambda variant: variant.method):
        progress(f"Trying {method}")
        tried = list(group)
        variant, model = _tuned(tried, tuning.told["visit"], past)
        answer = method_answer(model, past)
        rmse = rating_error([v.fit_ratings for v in tried if v.fit_ratings], tuning, test, past)
        result = Result(method=method, settings=variant.settings, metrics=measure(answer, test.told, past, rmse))
        yield Entrant(variant, model, mean_ndcg(answer, carts), mean_ndcg(answer, histories), result)


def _tuned(variants: Sequence[Variant], cases: Cases, past: Log) -> tuple[Variant, Model]:
    """Goes through the settings until one is worse than the last."""
    best, best_score = (variants[0], variants[0].fit(past)), None
    for variant in variants[1:]:
        best_score = mean_ndcg(method_answer(best[1], past), cases) if best_score is None else best_score
        model = variant.fit(past)
        if (score := mean_ndcg(method_answer(model, past), cases)) <= best_score:
            break
        best, best_score = (variant, model), score
    return best


def rating_error(fits: Sequence[Fit], tuning: Exam, test: Exam, past: Log) -> Estimate | None:
    """On the test, of whichever fit errs least on the tuning cases."""
    if not fits or tuning.ratings is None or test.ratings is None:
        return None
    rmse = tuning.ratings.rmse
    models = (fit(past.customer_ratings) for fit in fits)
    return test.ratings.rmse(min(models, key=lambda model: error.value if (error := rmse(model)) else 0))
