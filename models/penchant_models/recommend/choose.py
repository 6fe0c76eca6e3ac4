"""Chooses what is served: which methods, and whether a blend of them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from penchant_models.recommend.answers import AsServed, sellers_answer
from penchant_models.recommend.blend import Blend
from penchant_models.recommend.cases import draw_situations
from penchant_models.recommend.compare import Tuned
from penchant_models.recommend.learn import Lessons
from penchant_models.recommend.log import Log
from penchant_models.recommend.measure import mean_ndcg
from penchant_models.recommend.profiler import Profiler
from penchant_models.recommend.report import Situation
from penchant_models.recommend.split import Split
from penchant_models.recommend.tabulate import tabulate

LEARNING_CASES: dict[Situation, int] = {
    "visit": 3_000,
    "anonymous_cart": 1_000,
    "one_item": 750,
    "customer_alone": 750,
}
CHOOSING_CASES: dict[Situation, int] = {"visit": 1_000, "anonymous_cart": 500, "one_item": 300, "customer_alone": 300}
PAGE_CASES = 600
MIN_FACTS = 100


class Chosen(NamedTuple):
    """The methods that are served, the better first."""

    for_carts: list[Tuned]
    for_customers: list[Tuned]

    @classmethod
    def among(cls, methods: Sequence[Tuned], past: Log) -> Self:
        # Customers' neighbours do not add up item by item, so a table of their links is poor, and slow to make.
        additive = [tuned for tuned in methods if tuned.variant.method != "user_knn"]
        for_carts = sorted(additive or methods, key=lambda tuned: -tuned.for_carts)
        for_customers = sorted(methods, key=lambda tuned: -tuned.for_customers) if past.times.nnz else []
        # Two methods together are steadier than a winner picked on few customers.
        return cls(for_carts[:2], for_customers[:2])

    def as_served(self, log: Log, level_count: int, *, refit: bool) -> AsServed:
        members = {tuned.variant: tuned.model for tuned in [*self.for_carts, *self.for_customers]}
        models = {variant: variant.fit(log) for variant in members} if refit else members
        for_carts, for_customers = ([models[tuned.variant] for tuned in group] for group in self)
        tables = tabulate(log, for_carts, level_count)
        return AsServed(tables, Profiler(log, for_customers, tables.links))


def winning_blend(served: AsServed, split: Split, lessons: Lessons, rng: np.random.Generator) -> Blend | None:
    """None if there is too little to learn from, or if the best methods alone do as well on other cases."""
    for situation, count in LEARNING_CASES.items():
        served.offered(draw_situations(split.tuning, split.past, {situation: count}, rng)[situation], [], lessons)
    if len(lessons.facts) < MIN_FACTS:
        return None
    blend, gain = lessons.learn(), 0.0
    for cases in draw_situations(split.choosing, split.past, CHOOSING_CASES, rng).values():
        blended, alone = served.offered(cases, [blend, None], lessons)
        gain += mean_ndcg(cases, blended) - mean_ndcg(cases, alone)
    return blend if gain > 0 else None


def loses_on_product_pages(served: AsServed, blend: Blend | None, split: Split, rng: np.random.Generator) -> bool:
    """Whether, told of one item and no customer, it finds less of the rest of the order than best-sellers do."""
    cases = draw_situations(split.choosing, split.past, {"one_item": PAGE_CASES}, rng)["one_item"]
    answers = served.offered(cases, [blend])[0], sellers_answer(served.tables, split.past, by_level=True)(cases)
    ours, theirs = (cases.found_share(offered) for offered in answers)
    return ours < theirs
