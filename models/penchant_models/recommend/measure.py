"""Asks methods the held-out cases, and scores their answers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from penchant_models.estimates import Estimate
from penchant_models.recommend.blend import Blend
from penchant_models.recommend.cases import Cases
from penchant_models.recommend.distil import Profiler
from penchant_models.recommend.evidence import Evidence, Knowledge
from penchant_models.recommend.links import Seeds
from penchant_models.recommend.log import Log
from penchant_models.recommend.methods.base import Model, best_items
from penchant_models.recommend.profile import STRANGER, Profile
from penchant_models.recommend.report import Metrics, Situation
from penchant_models.recommend.scorer import rank

TOP = 10
POPULAR_SHARE = 0.01
SITUATIONS: tuple[Situation, ...] = get_args(Situation)

Answer: TypeAlias = Callable[[Cases], NDArray[np.int32]]
"""Cases × `TOP` items, best first, padded with the code one past the last item."""


def ndcg(cases: Cases, offered: NDArray[np.int32]) -> NDArray[np.float64]:
    """For each case; with one right answer, that is 1 / log2(1 + its rank), or 0."""
    return np.asarray((offered == cases.hidden[:, None]) @ (1 / np.log2(np.arange(TOP) + 2)))


def mean_ndcg(answer: Answer, cases: Cases) -> float:
    return float(ndcg(cases, answer(cases)).mean()) if len(cases) else 0.0


def measure(answer: Answer, told: dict[Situation, Cases], past: Log, rmse: Estimate | None = None) -> Metrics:
    offered = {situation: answer(cases) for situation, cases in told.items() if len(cases)}
    gains = {situation: ndcg(told[situation], items) for situation, items in offered.items()}
    hit_rates = {situation: Estimate.of(gain > 0, told[situation].people) for situation, gain in gains.items()}
    counts = np.bincount(offered["visit"].ravel(), minlength=past.item_count + 1)[:-1]
    popular = np.argsort(-past.orders.sum(axis=0), kind="stable")[: max(TOP, int(POPULAR_SHARE * past.item_count))]
    return Metrics(
        hit_rate=hit_rates["visit"],
        ndcg=Estimate.of(gains["visit"], told["visit"].people),
        coverage=np.count_nonzero(counts) / past.item_count,
        concentration=counts[popular].sum() / max(counts.sum(), 1),
        rmse=rmse,
        hit_rate_by_situation=hit_rates,
    )


def _barred(cases: Cases, past: Log) -> sparse.csr_array:
    return cases.carts if past.repeats else cases.carts + cases.of_customers(past.seen)


def method_answer(model: Model, past: Log) -> Answer:
    """A method at its full strength. One that learned from orders reads the history only when there is no cart."""

    def answer(cases: Cases) -> NDArray[np.int32]:
        history = cases.of_customers(past.history)
        if not past.by_customer:
            history = sparse.diags_array(np.diff(cases.carts.indptr) == 0, dtype=np.float32) @ history
        return best_items(model, cases.carts.maximum(history), _barred(cases, past), TOP).columns

    return answer


def sellers_answer(known: Knowledge, past: Log, *, by_level: bool) -> Answer:
    def answer(cases: Cases) -> NDArray[np.int32]:
        barred, offered = _barred(cases, past), np.full((len(cases), TOP), past.item_count, np.int32)
        for case, level in enumerate(cases.levels.tolist()):
            own = set(barred.indices[barred.indptr[case] : barred.indptr[case + 1]].tolist())
            group = known.group_sellers[level].tolist() if by_level and level >= 0 else []
            listed = dict.fromkeys(group[: len(own) + TOP] + known.sellers[: len(own) + TOP].tolist())
            items = [item for item in listed if item not in own and item < past.item_count][:TOP]
            offered[case, : len(items)] = items
        return offered

    return answer


@dataclass(frozen=True)
class Rehearsal:
    """Puts cases to the very code that a server runs."""

    knowledge: Knowledge
    profiler: Profiler
    _profiles: dict[int, Profile] = field(default_factory=lambda: {-1: STRANGER})

    def evidence(self, cases: Cases) -> Iterator[Evidence]:
        new = np.setdiff1d(cases.customers, list(self._profiles))
        self._profiles.update(zip(new.tolist(), self.profiler.profiles(new), strict=True))
        ends = cases.carts.indptr
        for case, (customer, level) in enumerate(zip(cases.customers.tolist(), cases.levels.tolist(), strict=True)):
            cart = cases.carts.indices[ends[case] : ends[case + 1]].tolist()
            seeds = Seeds(cart, np.ones(len(cart), np.float32), len(cart))
            yield self.knowledge.evidence(seeds, self._profiles[customer]._replace(level=level))

    def answer(self, blend: Blend | None) -> Answer:
        """A short list is filled up with best-sellers, as it is in a decision."""
        sellers = sellers_answer(self.knowledge, self.profiler.log, by_level=True)

        def answer(cases: Cases) -> NDArray[np.int32]:
            offered = np.full((len(cases), TOP), self.profiler.log.item_count, np.int32)
            for case, evidence in enumerate(self.evidence(cases)):
                items = evidence.items[rank(evidence, blend)[0][:TOP]]
                offered[case, : len(items)] = items
            short = np.flatnonzero(offered[:, -1] == self.profiler.log.item_count)
            for case, fill in zip(short.tolist(), sellers(cases.select(short)), strict=True):
                items = offered[case][offered[case] < self.profiler.log.item_count]
                offered[case, len(items) :] = fill[~np.isin(fill, items)][: TOP - len(items)]
            return offered

        return answer
