"""The ten items that a method, the best-sellers or a server would offer in each case."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from penchant_models.hidden_item import TOP
from penchant_models.links import Seeds
from penchant_models.recommend.blend import Blend
from penchant_models.recommend.cases import Cases
from penchant_models.recommend.evidence import Evidence, ItemTables
from penchant_models.recommend.log import Log
from penchant_models.recommend.methods.base import Model, best_items
from penchant_models.recommend.profile import STRANGER, Profile
from penchant_models.recommend.profiler import Profiler
from penchant_models.recommend.scorer import rank

Offered: TypeAlias = NDArray[np.int32]
"""Cases × `TOP` items, best first, padded with the code one past the last item."""
Answer: TypeAlias = Callable[[Cases], Offered]


def method_answer(model: Model, past: Log) -> Answer:
    """A method at its full strength. One that learned from orders reads the history only when there is no cart."""

    def answer(asked: Cases) -> Offered:
        cases, places = asked.distinct()
        history = cases.of_customers(past.history)
        if not past.by_customer:
            history = sparse.diags_array(np.diff(cases.carts.indptr) == 0, dtype=np.float32) @ history
        return best_items(model, cases.carts.maximum(history), _barred(cases, past), TOP).columns[places]

    return answer


def sellers_answer(tables: ItemTables, past: Log, *, by_level: bool) -> Answer:
    def answer(cases: Cases) -> Offered:
        barred, offered = _barred(cases, past), np.full((len(cases), TOP), past.item_count, np.int32)
        for case, level in enumerate(cases.levels.tolist()):
            own = set(barred.indices[barred.indptr[case] : barred.indptr[case + 1]].tolist())
            group = tables.group_sellers[level].tolist() if by_level and level >= 0 else []
            listed = dict.fromkeys(group[: len(own) + TOP] + tables.sellers[: len(own) + TOP].tolist())
            items = [item for item in listed if item not in own and item < past.item_count][:TOP]
            offered[case, : len(items)] = items
        return offered

    return answer


def _barred(cases: Cases, past: Log) -> sparse.csr_array:
    return cases.carts if past.repeats else cases.carts + cases.of_customers(past.seen)


@dataclass(frozen=True)
class AsServed:
    """Puts cases to the very code that a server runs."""

    tables: ItemTables
    profiler: Profiler
    _profiles: dict[int, Profile] = field(default_factory=lambda: {-1: STRANGER})

    def evidence(self, cases: Cases) -> Iterator[Evidence]:
        new = np.setdiff1d(cases.customers, list(self._profiles))
        self._profiles.update(zip(new.tolist(), self.profiler.profiles(new), strict=True))
        ends = cases.carts.indptr
        for case, (customer, level) in enumerate(zip(cases.customers.tolist(), cases.levels.tolist(), strict=True)):
            cart = cases.carts.indices[ends[case] : ends[case + 1]].tolist()
            seeds = Seeds(cart, np.ones(len(cart), np.float32), len(cart))
            yield self.tables.evidence(seeds, self._profiles[customer]._replace(level=level))

    def offered(self, asked: Cases, blends: Sequence[Blend | None]) -> list[Offered]:
        """Makes the cases' offers with each blend, from the same evidence."""
        cases, places = asked.distinct()
        lists = np.full((len(blends), len(cases), TOP), self.profiler.log.item_count, np.int32)
        for case, evidence in enumerate(self.evidence(cases)):
            for offered, blend in zip(lists, blends, strict=True):
                items = evidence.items[rank(evidence, blend)[0][:TOP]]
                offered[case, : len(items)] = items
        return [self._filled(offered, cases)[places] for offered in lists]

    def _filled(self, offered: Offered, cases: Cases) -> Offered:
        """A short list is filled up with best-sellers, as it is in a decision."""
        log = self.profiler.log
        short = np.flatnonzero(offered[:, -1] == log.item_count)
        sellers = sellers_answer(self.tables, log, by_level=True)(cases.select(short))
        for case, fill in zip(short.tolist(), sellers.tolist(), strict=True):
            items = [item for item in offered[case].tolist() if item < log.item_count]
            offered[case, len(items) :] = [item for item in fill if item not in items][: TOP - len(items)]
        return offered
