"""Compares the methods on a time split, blends the best, and fits the winner to all the data."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from penchant_models.arrays import Flags
from penchant_models.compiling import announce_compiling
from penchant_models.config import Progress, silent
from penchant_models.fitted import Offering
from penchant_models.frames import Frame
from penchant_models.recommend.config import RecommenderConfig
from penchant_models.recommend.lines import read_log
from penchant_models.recommend.profile import Profile
from penchant_models.recommend.profiler import Profiler
from penchant_models.recommend.report import RecommenderReport
from penchant_models.recommend.scorer import Manifest, Scorer
from penchant_models.recommend.trial import Trial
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
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(1) as beside:
        trial = Trial(coded, config, progress)
        final = beside.submit(trial.chosen.as_served, coded.log, len(coded.levels), refit=True)
        blend, chances, report = trial.judge()
        progress("Fitting to all the data")
        blend, served = blend and trial.lessons.learn(), final.result()
    manifest = Manifest(
        items=coded.items,
        names=coded.names,
        attribute=config.attribute,
        levels=coded.levels,
        half_life_days=coded.log.half_life_days,
        repeats=coded.log.repeats,
        learned_until=coded.log.end,
        regulars=served.tables.regulars,
        habit=served.tables.habit,
        curves=chances.curves,
        still_to_come=chances.still_to_come,
        sellers_on_product_pages=report.sellers_on_product_pages,
    )
    tables = served.tables if blend else replace(served.tables, second_links=None)
    return Recommender(Scorer(manifest, tables, blend), report, partial(_profiles, coded.customers, served.profiler))
