"""Compares the methods on a time split, blends the best, and fits the winner to all the data."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property, partial

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from penchant_models.arrays import Flags
from penchant_models.compiling import announce_compiling
from penchant_models.config import Progress, silent
from penchant_models.errors import NoSignal
from penchant_models.estimates import Estimate
from penchant_models.fitted import Offering
from penchant_models.frames import Frame
from penchant_models.recommend.answers import sellers_answer
from penchant_models.recommend.blend import Blend
from penchant_models.recommend.choose import Chosen, winning_blend
from penchant_models.recommend.compare import TEST_CASES, HeldOut, compare, rating_error
from penchant_models.recommend.config import RecommenderConfig
from penchant_models.recommend.lines import Coded, read_log
from penchant_models.recommend.measure import measure
from penchant_models.recommend.methods.grid import variants
from penchant_models.recommend.methods.ratings import fit_means
from penchant_models.recommend.profile import Profile
from penchant_models.recommend.profiler import Profiler
from penchant_models.recommend.report import RecommenderReport, Result
from penchant_models.recommend.scorer import Manifest, Scorer
from penchant_models.recommend.split import split_log
from penchant_models.values import fold


@dataclass(frozen=True, repr=False)
class Recommender(Offering):
    """Personal offers, with what is known of each customer."""

    scorer: Scorer
    report: RecommenderReport
    _profiles: Callable[[Flags], Iterator[tuple[str, Profile]]]
    """Gives each customer's profile, without the items that are flagged."""

    def profiles(self, sensitive: Iterable[str] = ()) -> Iterator[tuple[str, str]]:
        """Each customer's id with the text for `Shopper.profile`. `sensitive` items leave no trace in it."""
        barred = set(map(fold, sensitive))
        ignored = np.array([fold(item) in barred for item in self.scorer.manifest.items])
        return ((customer, profile.to_text()) for customer, profile in self._profiles(ignored))

    def _profile_of(self, customer_id: str) -> str | None:
        return self._by_customer.get(customer_id)

    @cached_property
    def _by_customer(self) -> dict[str, str]:
        return dict(self.profiles())


def _profiles(ids: pl.Series, profiler: Profiler, ignored: Flags) -> Iterator[tuple[str, Profile]]:
    customers = np.unique(profiler.log.customers)
    customers = customers[customers >= 0]
    return zip(map(str, ids.gather(customers)), profiler.profiles(customers, ignored), strict=True)


def fit(data: Frame, config: RecommenderConfig, progress: Progress = silent) -> Recommender:
    """Fits a recommender to a row per order line, view or rating."""
    with announce_compiling(progress):
        coded = read_log(data, config)
    # BLAS rounds differently for each number of threads, and most of the products are too small to share out.
    with threadpool_limits(1, "blas"):
        chosen, blend, report = _evaluate(coded, config, progress)
        progress("Fitting to all the data")
        final = chosen.as_served(coded.log, len(coded.levels), refit=True)
    manifest = Manifest(
        items=coded.items,
        names=coded.names,
        attribute=config.attribute,
        levels=coded.levels,
        half_life_days=coded.log.half_life_days,
        repeats=coded.log.repeats,
        learned_until=coded.log.end,
    )
    return Recommender(
        Scorer(manifest, final.tables, blend), report, partial(_profiles, coded.customers, final.profiler)
    )


def _evaluate(
    coded: Coded, config: RecommenderConfig, progress: Progress
) -> tuple[Chosen, Blend | None, RecommenderReport]:
    """Chooses what to serve, and measures it, without the latest orders."""
    log, rng = coded.log, np.random.default_rng(config.seed)
    tried, left_out = variants(log, config)
    split = split_log(log, rng)
    past, test = split.past, HeldOut.draw(split.testing, split.past, TEST_CASES, rng)
    if not test.cases["visit"]:
        raise NoSignal("The held-out orders hold one item each and come from new customers: nothing goes together.")
    methods = list(compare(tried, split, test, rng, progress))
    chosen = Chosen.among(methods, past)
    served, blend = chosen.as_served(past, len(coded.levels), refit=False), None
    if config.blend and methods:
        progress("Learning the blend")
        blend = winning_blend(served, split, rng)
    if blend is None:
        chosen = chosen._replace(for_carts=chosen.for_carts[:1])

    metrics, ndcg = measure(lambda cases: served.offered(cases, [blend])[0], test.cases, past)
    rmse = rating_error([fit_means], test, test, past)
    overall, sellers_ndcg = measure(sellers_answer(served.tables, past, by_level=False), test.cases, past, rmse)
    baselines = [Result(method="best_sellers", settings="overall", metrics=overall)]
    if coded.levels:
        by_level, _ = measure(sellers_answer(served.tables, past, by_level=True), test.cases, past)
        baselines.append(Result(method="best_sellers", settings="by attribute", metrics=by_level))
    cart_methods = tuple(tuned.variant.method for tuned in chosen.for_carts)
    report = RecommenderReport(
        lines=coded.lines,
        skipped=coded.skipped,
        fees=coded.fees,
        orders=len(log.days),
        customers=len(np.unique(log.customers[log.customers >= 0])),
        items=log.item_count,
        half_life_days=log.half_life_days if np.ptp(log.days) else None,
        repeats=log.repeats,
        held_out_from=None if split.first_day is None else str(date(1970, 1, 1) + timedelta(split.first_day)),
        test_cases=len(ndcg),
        served="blend" if blend else (*cart_methods, "best_sellers")[0],
        cart_methods=cart_methods,
        customer_methods=tuple(tuned.variant.method for tuned in chosen.for_customers),
        metrics=metrics,
        gain=Estimate.of(ndcg - sellers_ndcg, test.cases["visit"].people, least=-1),
        compared=(*baselines, *(tuned.result for tuned in methods)),
        left_out=left_out,
    )
    return chosen, blend, report
