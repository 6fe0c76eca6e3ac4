"""Chooses what to serve, and measures it, without the latest orders."""

from datetime import date, timedelta

import numpy as np

from penchant_models.config import Progress
from penchant_models.errors import NoSignal
from penchant_models.estimates import Estimate
from penchant_models.recommend.answers import Offered, habits_answer, sellers_answer
from penchant_models.recommend.blend import Blend
from penchant_models.recommend.cases import Cases
from penchant_models.recommend.chances import Chances, calibrate
from penchant_models.recommend.choose import Chosen, loses_on_product_pages, winning_blend
from penchant_models.recommend.compare import TEST_CASES, HeldOut, compare, rating_error
from penchant_models.recommend.config import RecommenderConfig
from penchant_models.recommend.evidence import ItemTables
from penchant_models.recommend.learn import Lessons
from penchant_models.recommend.lines import Coded
from penchant_models.recommend.measure import measure
from penchant_models.recommend.methods.grid import variants
from penchant_models.recommend.methods.ratings import fit_means
from penchant_models.recommend.report import RecommenderReport, Result
from penchant_models.recommend.split import split_log


class Trial:
    """Making one compares the methods, so that the chosen can be fitted to all the data while `judge` goes on."""

    def __init__(self, coded: Coded, config: RecommenderConfig, progress: Progress) -> None:
        self._coded, self._config, self._progress = coded, config, progress
        self._rng = rng = np.random.default_rng(config.seed)
        tried, self._left_out = variants(coded.log, config)
        self._split = split = split_log(coded.log, rng)
        self._test = HeldOut.draw(split.testing, split.past, TEST_CASES, rng)
        if not self._test.cases["visit"]:
            raise NoSignal("The held-out orders hold one item each and come from new customers: nothing goes together.")
        self._methods = compare(tried, split, self._test, rng, progress)
        self.chosen = Chosen.among(self._methods, split.past)
        self.lessons = Lessons(rng)
        """After `judge`, the cases of all the held-out orders."""

    def judge(self) -> tuple[Blend | None, Chances, RecommenderReport]:
        """The blend, if it wins; how scores become chances; and the figures of what is served."""
        coded, split, rng, tests = self._coded, self._split, self._rng, self._test.cases
        log, past = coded.log, split.past
        served, blend = self.chosen.as_served(past, len(coded.levels), refit=False), None
        if self._config.blend and self._methods:
            self._progress("Learning the blend")
            blend = winning_blend(served, split, self.lessons, rng)
        falls_back = bool(self._methods) and loses_on_product_pages(served, blend, split, rng)

        def answer(cases: Cases) -> Offered:
            offered = served.offered(cases, [blend], self.lessons if blend else None)[0]
            if falls_back:
                on_a_page = (np.diff(cases.carts.indptr) == 1) & (cases.customers < 0)
                offered[on_a_page] = sellers_answer(served.tables, past, by_level=True)(cases.select(on_a_page))
            return offered

        metrics, ndcg = measure(answer, tests, past)
        baselines, sellers_ndcg = self._baselines(served.tables)
        chances = calibrate(served, blend, split, rng)
        cart_methods = tuple(tuned.variant.method for tuned in self.chosen.for_carts[: 2 if blend else 1])
        repeats, new = (len(tests["visit"].of_novelty(novelty, past)) for novelty in ("repeat", "new"))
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
            customer_methods=tuple(tuned.variant.method for tuned in self.chosen.for_customers),
            metrics=metrics,
            gain=Estimate.of(ndcg - sellers_ndcg, tests["visit"].people, least=-1),
            compared=(*baselines, *(tuned.result for tuned in self._methods)),
            left_out=self._left_out,
            sellers_on_product_pages=falls_back,
            new_share=new / (repeats + new) if repeats else None,
            calibration=chances.calibration,
        )
        return blend, chances, report

    def _baselines(self, tables: ItemTables) -> tuple[list[Result], np.typing.NDArray[np.float64]]:
        """What needs no model, and the NDCG of best-sellers on each visit."""
        past, test = self._split.past, self._test
        rmse = rating_error([fit_means], test, test, past)
        overall, ndcg = measure(sellers_answer(tables, past, by_level=False), test.cases, past, rmse)
        results = [Result(method="best_sellers", settings="overall", metrics=overall)]
        if self._coded.levels:
            by_level, _ = measure(sellers_answer(tables, past, by_level=True), test.cases, past)
            results.append(Result(method="best_sellers", settings="by attribute", metrics=by_level))
        if past.repeats and past.times.nnz:
            own, _ = measure(habits_answer(tables, past), test.cases, past)
            results.append(Result(method="most_bought", settings="then best-sellers", metrics=own))
        return results, ndcg
