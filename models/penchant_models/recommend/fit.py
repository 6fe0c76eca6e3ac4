"""Compares the methods on a time split, blends the best, and fits the winner to all the data."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from penchant_models.compiling import announce_compiling
from penchant_models.config import Progress, silent
from penchant_models.errors import NoSignal
from penchant_models.estimates import Estimate
from penchant_models.frames import Frame
from penchant_models.recommend.blend import Blend
from penchant_models.recommend.cases import Split, draw_cases, split_log
from penchant_models.recommend.compare import TEST_CASES, Entrant, Exam, compare, rating_error
from penchant_models.recommend.config import RecommenderConfig
from penchant_models.recommend.distil import Profiler, knowledge_of
from penchant_models.recommend.learn import Example, learn_blend
from penchant_models.recommend.lines import Coded, read_log
from penchant_models.recommend.log import Log
from penchant_models.recommend.measure import Rehearsal, mean_ndcg, measure, ndcg, sellers_answer
from penchant_models.recommend.methods.base import Model
from penchant_models.recommend.methods.grid import variants
from penchant_models.recommend.methods.ratings import fit_means
from penchant_models.recommend.report import RecommenderReport, Result, Situation
from penchant_models.recommend.scorer import Manifest, Scorer
from penchant_models.values import fold

LESSONS: dict[Situation, int] = {"visit": 4_000, "anonymous_cart": 4_000, "one_item": 1_500, "customer_alone": 1_500}
"""How many cases of each situation the blend learns from."""
MIN_FACTS = 100
CHOOSING_CASES = 800


@dataclass(frozen=True)
class Recommender:
    scorer: Scorer
    report: RecommenderReport
    _customers: pl.Series
    _profiler: Profiler

    def profiles(self, sensitive: Iterable[str] = ()) -> Iterator[tuple[str, str]]:
        """Each customer's id with the text for `Shopper.profile`. `sensitive` items leave no trace in it."""
        barred = set(map(fold, sensitive))
        ignored = np.array([fold(item) in barred for item in self.scorer.manifest.items])
        customers = np.unique(self._profiler.log.customers)
        customers = customers[customers >= 0]
        for customer, profile in zip(
            self._customers.gather(customers), self._profiler.profiles(customers, ignored), strict=True
        ):
            yield str(customer), profile.to_text()


class Team(NamedTuple):
    """The methods that are served: up to two for carts, the better first, and one for customers' histories."""

    for_carts: list[Entrant]
    for_customers: Entrant | None

    def rehearsal(self, log: Log, level_count: int, *, refit: bool) -> Rehearsal:
        members = {id(entrant): entrant for entrant in [*self.for_carts, self.for_customers] if entrant}
        models: dict[int, Model] = {key: e.variant.fit(log) if refit else e.model for key, e in members.items()}
        knowledge = knowledge_of(log, [models[id(entrant)] for entrant in self.for_carts], level_count)
        return Rehearsal(knowledge, Profiler(log, models.get(id(self.for_customers)), knowledge.links))


def fit(data: Frame, config: RecommenderConfig, progress: Progress = silent) -> Recommender:
    # BLAS rounds differently for each number of threads, and most of the products are too small to share out.
    with threadpool_limits(1, "blas"):
        return _fit(data, config, progress)


def _fit(data: Frame, config: RecommenderConfig, progress: Progress) -> Recommender:
    with announce_compiling(progress):
        coded, rng = read_log(data, config), np.random.default_rng(config.seed)
    tried, left_out = variants(coded.log, config)
    split = split_log(coded.log, rng)
    test = Exam.draw(split.testing, split.past, TEST_CASES, rng)
    if not len(test.told["visit"]):
        raise NoSignal("The held-out orders hold one item each and come from new customers: nothing goes together.")
    entrants = list(compare(tried, split, test, rng, progress))
    team = _team(entrants, split.past)
    rehearsal = team.rehearsal(split.past, len(coded.levels), refit=False)
    blend = None
    if config.blend and entrants:
        progress("Learning the blend")
        blend = _winning_blend(rehearsal, split, rng)
    if blend is None:
        team = team._replace(for_carts=team.for_carts[:1])
    report = _report(coded, split, test, team, rehearsal, blend, [entrant.result for entrant in entrants], left_out)
    progress("Fitting to all the data")
    final = team.rehearsal(coded.log, len(coded.levels), refit=True)
    manifest = Manifest(
        items=coded.items,
        attribute=config.attribute,
        levels=coded.levels,
        half_life_days=coded.log.half_life_days,
        repeats=coded.log.repeats,
        learned_until=coded.log.end,
    )
    return Recommender(Scorer(manifest, final.knowledge, blend), report, coded.customers, final.profiler)


def _team(entrants: Sequence[Entrant], past: Log) -> Team:
    # Customers' neighbours do not add up item by item, so a table of links does them no justice.
    for_carts = sorted(entrants, key=lambda entrant: (entrant.variant.method == "user_knn", -entrant.for_carts))
    for_customers = max(entrants, key=lambda entrant: entrant.for_customers, default=None)
    return Team(for_carts[:2], for_customers if past.times.nnz else None)


def _winning_blend(rehearsal: Rehearsal, split: Split, rng: np.random.Generator) -> Blend | None:
    """None if there is too little to learn from, or if the best methods alone do as well on other cases."""
    examples, facts = [], set()
    for situation, count in LESSONS.items():
        cases = draw_cases(split.tuning, split.past, count, rng).told(situation, split.past)
        for person, hidden, evidence in zip(cases.people, cases.hidden, rehearsal.evidence(cases), strict=True):
            for place in np.flatnonzero(evidence.items == hidden).tolist():
                examples.append(Example(evidence.features, place))
                facts.add((person, hidden))
    if len(facts) < MIN_FACTS:
        return None
    blend = learn_blend(examples, len(facts), rng)
    exam = Exam.draw(split.choosing, split.past, CHOOSING_CASES, rng)
    blended, alone = (sum(mean_ndcg(rehearsal.answer(b), cases) for cases in exam.told.values()) for b in (blend, None))
    return blend if blended > alone else None


def _report(
    coded: Coded,
    split: Split,
    test: Exam,
    team: Team,
    rehearsal: Rehearsal,
    blend: Blend | None,
    results: list[Result],
    left_out: dict[str, str],
) -> RecommenderReport:
    log, past, visits = coded.log, split.past, test.told["visit"]
    served, sellers = rehearsal.answer(blend), sellers_answer(rehearsal.knowledge, past, by_level=False)
    rmse = rating_error([fit_means], test, test, past)
    baselines = [Result(method="best_sellers", settings="overall", metrics=measure(sellers, test.told, past, rmse))]
    if coded.levels:
        by_level = measure(sellers_answer(rehearsal.knowledge, past, by_level=True), test.told, past)
        baselines.append(Result(method="best_sellers", settings="by attribute", metrics=by_level))
    cart_methods = tuple(entrant.variant.method for entrant in team.for_carts)
    return RecommenderReport(
        lines=coded.lines,
        skipped=coded.skipped,
        orders=len(log.days),
        customers=len(np.unique(log.customers[log.customers >= 0])),
        items=log.item_count,
        half_life_days=log.half_life_days if np.ptp(log.days) else None,
        repeats=log.repeats,
        held_out_from=None if split.first_day is None else str(date(1970, 1, 1) + timedelta(split.first_day)),
        test_cases=len(visits),
        served="blend" if blend else (*cart_methods, "best_sellers")[0],
        cart_methods=cart_methods,
        customer_method=team.for_customers.variant.method if team.for_customers else None,
        metrics=measure(served, test.told, past),
        gain=Estimate.of(ndcg(visits, served(visits)) - ndcg(visits, sellers(visits)), visits.people, least=-1),
        compared=(*baselines, *results),
        left_out=left_out,
    )
