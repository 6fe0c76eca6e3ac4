"""The ten items that a method, the best-sellers or a server would offer in each case."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from penchant_models.hidden_item import TOP
from penchant_models.links import Seeds
from penchant_models.recommend.blend import Blend
from penchant_models.recommend.cases import Cases
from penchant_models.recommend.evidence import Evidence, ItemTables
from penchant_models.recommend.learn import Lessons
from penchant_models.recommend.log import Log
from penchant_models.recommend.methods.base import Model
from penchant_models.recommend.profile import STRANGER, Profile
from penchant_models.recommend.profiler import Profiler
from penchant_models.recommend.scores import of_novelty, raw_scores
from penchant_models.strongest import Scores, strongest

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
        rows, had = cases.carts.maximum(history), cases.of_customers(past.seen)

        def scores(block: slice) -> Scores:
            every = model.scores(rows[block])
            return (had[block] * every).tocsr() if cases.novelty == "repeat" else every

        return strongest(scores, _barred(cases, past), TOP).columns[places]

    return answer


def sellers_answer(tables: ItemTables, past: Log, *, by_level: bool) -> Answer:
    def answer(cases: Cases) -> Offered:
        barred = _barred(cases, past)
        if cases.novelty == "repeat":
            had = cases.of_customers(past.seen) @ sparse.diags_array(tables.shares[tables.sellers.argsort()])
            return strongest(lambda block: had[block], barred, TOP).columns
        offered = np.full((len(cases), TOP), past.item_count, np.int32)
        for case, level in enumerate(cases.levels.tolist()):
            own = set(barred.indices[barred.indptr[case] : barred.indptr[case + 1]].tolist())
            group = tables.group_sellers[level].tolist() if by_level and level >= 0 else []
            listed = dict.fromkeys(group[: len(own) + TOP] + tables.sellers[: len(own) + TOP].tolist())
            items = [item for item in listed if item not in own and item < past.item_count][:TOP]
            offered[case, : len(items)] = items
        return offered

    return answer


def habits_answer(tables: ItemTables, past: Log) -> Answer:
    """The customer's own most-bought items, the more recent first among equals, and then best-sellers."""
    habits = past.times + past.history / 2

    def answer(cases: Cases) -> Offered:
        own = cases.of_customers(habits)
        return _filled(strongest(lambda block: own[block], _barred(cases, past), TOP).columns, cases, tables, past)

    return answer


def _barred(cases: Cases, past: Log) -> sparse.csr_array:
    return cases.carts if past.repeats and cases.novelty != "new" else cases.carts + cases.of_customers(past.seen)


def _filled(offered: Offered, cases: Cases, tables: ItemTables, past: Log) -> Offered:
    """A short list is filled up with best-sellers, as it is in a decision."""
    short = np.flatnonzero(offered[:, -1] == past.item_count)
    sellers = sellers_answer(tables, past, by_level=True)(cases.select(short))
    for case, fill in zip(short.tolist(), sellers.tolist(), strict=True):
        items = [item for item in offered[case].tolist() if item < past.item_count]
        offered[case, len(items) :] = [item for item in fill if item not in items][: TOP - len(items)]
    return offered


class Outcomes(NamedTuple):
    """An entry for each of the best offers of several cases."""

    scores: NDArray[np.float32]
    bought: NDArray[np.bool_]
    seed_counts: NDArray[np.intp]
    people: NDArray[np.int64]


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

    def offered(self, asked: Cases, blends: Sequence[Blend | None], lessons: Lessons | None = None) -> list[Offered]:
        """Makes the cases' offers with each blend, from the same evidence, which `lessons` may keep."""
        cases, places = asked.distinct()
        lists = np.full((len(blends), len(cases), TOP), self.profiler.log.item_count, np.int32)
        teachers = defaultdict(list)
        if lessons and cases.novelty == "any":
            for place, rest, person in zip(places.tolist(), asked.rests(), asked.people.tolist(), strict=True):
                teachers[place].append(partial(lessons.add, rest=rest, person=person))
        for case, evidence in enumerate(self.evidence(cases)):
            for teach in teachers[case]:
                teach(evidence)
            for offered, blend in zip(lists, blends, strict=True):
                best = of_novelty(evidence, _order(raw_scores(evidence, blend)), cases.novelty)[:TOP]
                offered[case, : len(best)] = evidence.items.take(best)
        return [_filled(offered, cases, self.tables, self.profiler.log)[places] for offered in lists]

    def outcomes(self, cases: Cases, blend: Blend | None, depth: int) -> Outcomes:
        """Whether each case's `depth` best offers were in the rest of its order."""
        scores, bought = np.zeros((len(cases), depth), np.float32), np.zeros((len(cases), depth), np.bool_)
        for case, (evidence, rest) in enumerate(zip(self.evidence(cases), cases.rests(), strict=True)):
            own = raw_scores(evidence, blend)
            best = _order(own)[:depth]
            scores[case, : len(best)] = own.take(best)
            bought[case, : len(best)] = (evidence.items.take(best) == rest[:, None]).any(axis=0)
        made = scores.nonzero()
        return Outcomes(scores[made], bought[made], np.diff(cases.carts.indptr)[made[0]], cases.people[made[0]])


def _order(scores: NDArray[np.float32]) -> NDArray[np.intp]:
    return (-scores).argsort()[: np.count_nonzero(scores > 0)]
