"""Iterated local search for the union of clauses that is worth most (Lourenço, Martin and Stützle 2003).

A climb swaps, adds or drops one condition at a time for as long as that helps. To leave a peak, one clause is thrown
away and another grown from a feature drawn at random. Each climb passes through a series of goals, so that a rule can
first find good rows at about the right reach, and only then be held to the reach itself.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache, reduce
from itertools import combinations, groupby
from typing import TypeVar

import numpy as np

from penchant_models.arrays import Flags, Floats
from penchant_models.audiences.bins import IN, Bins, Test
from penchant_models.audiences.kernels import DETAIL_COST, MAX_LISTED, Goal, best_test, tally, totals, worth
from penchant_models.audiences.rule import Rule

Tests = tuple[Test, ...]
Draft = tuple[Tests, ...]
"""A rule in the making. Its clauses and their tests are kept sorted, so that equal drafts are found in the caches."""
Item = TypeVar("Item", Test, Tests)

DISCOUNTS = (1.0, 0.8, 0.55)


class Climber:
    """`gains` and `weights` have a value for each row of `bins`; the weights add up to 1."""

    def __init__(self, bins: Bins, gains: Floats, weights: Floats, max_clauses: int, max_conditions: int) -> None:
        self._bins, self._gains, self._weights = bins, gains, weights
        self._max_clauses, self._max_conditions = max_clauses, max_conditions
        self._passing = lru_cache(256)(bins.passing)
        self._length = lru_cache(4096)(self._find_length)
        self._inside = lru_cache(256)(self._find_inside)
        self._covered = lru_cache(64)(self._find_covered)
        self._totals = lru_cache(4096)(self._find_totals)
        self._tally = lru_cache(256)(self._find_tally)
        self._best_move = lru_cache(4096)(self._find_best_move)
        self._best_test = lru_cache(4096)(self._find_best_test)

    def search(self, goals: Sequence[Goal], restarts: int, rng: np.random.Generator, slack: float = 0) -> Rule | None:
        """The best rule by the last of `goals`, or None if no feature tells any rows apart.

        A condition that serves only to meet the reach is dropped if the rule stays within `slack` of it.
        """
        if not self._bins.features:
            return None
        best: Draft = ()
        for restart in range(self._max_clauses + restarts):
            kept = best
            if len(best) == self._max_clauses or (best and restart >= self._max_clauses and rng.random() < 0.5):
                kept = _without(best, int(rng.integers(len(best))))
            *easier, last = goals
            if restart >= self._max_clauses:
                # How good a rule's last rows can be is not known beforehand, so restarts try several prices.
                discount = rng.choice(DISCOUNTS)
                easier = [goal._replace(price=goal.price * discount) for goal in easier]
            stages = [*easier, last]
            draft = _with(kept, self._sprout(kept, stages[0], rng if restart >= self._max_clauses else None))
            for goal in stages:
                draft = self._climb(draft, goal)
            best = max(best, draft, key=lambda candidate: self._worth(candidate, goals[-1]))
        return self._rule(self._unpad(self._tidy(best, goals[-1]), goals[-1], slack)) if best else None

    def _sprout(self, others: Draft, goal: Goal, rng: np.random.Generator | None) -> Tests:
        """A new clause. No single condition may pay the full price, so the price rises from the mean as it grows."""
        gain, weight, _ = self._totals(others)
        mean = (self._gains.sum() - gain) / max(1 - weight, 1e-9)
        clause: Tests = ()
        for length in range(1, self._max_conditions + 1):
            progress = (length - (rng.random() if rng else 0.5)) / self._max_conditions
            eased = Goal(mean + (goal.price - mean) * progress, goal.condition_cost)
            # Better features are drawn more often, and the first condition strays furthest.
            rank = int(rng.geometric(0.3 if length == 1 else 0.7)) - 1 if rng else 0
            if test := self._best_test(others, clause, eased, rank):
                clause = _with(clause, test)
        return clause

    def _climb(self, draft: Draft, goal: Goal) -> Draft:
        """Takes the best move within each clause in turn, until none helps."""
        value, place, settled = self._worth(draft, goal), 0, 0
        while settled < len(draft):
            place = (place + 1) % len(draft)
            moved_value, moved = self._best_move(draft, place, goal)
            settled += 1
            if moved_value > value + 1e-9:
                draft, value, settled = moved, moved_value, 0
        return draft

    def _find_best_move(self, draft: Draft, place: int, goal: Goal) -> tuple[float, Draft]:
        return max((self._worth(move, goal), move) for move in self._moves(draft, place, goal))

    def _moves(self, draft: Draft, place: int, goal: Goal) -> Iterator[Draft]:
        others, clause = _without(draft, place), draft[place]
        yield others
        if len(draft) < self._max_clauses and (test := self._best_test(draft, (), goal, 0)):
            yield _with(draft, (test,))
        rests = [_without(clause, at) for at in range(len(clause))]
        yield from (_with(others, rest) for rest in rests)
        for rest in [*rests, clause] if len(clause) < self._max_conditions else rests:
            if test := self._best_test(others, rest, goal, 0):
                yield _with(others, _with(rest, test))

    def _tidy(self, draft: Draft, goal: Goal) -> Draft:
        """Drops listed values that do not earn their place, and merges clauses that differ in one list."""
        while True:
            tidier = max([draft, *_shorter_lists(draft), *_mergers(draft)], key=lambda d: self._worth(d, goal))
            if tidier == draft:
                return draft
            draft = self._climb(tidier, goal)

    def _unpad(self, draft: Draft, goal: Goal, slack: float) -> Draft:
        gain, weight, _ = self._totals(draft)
        at_own_rate = Goal(gain / weight, goal.condition_cost)
        for shorter in _shorter_clauses(draft):
            is_near = abs(self._totals(shorter)[1] - goal.reach) < slack
            if is_near and self._worth(shorter, at_own_rate) > self._worth(draft, at_own_rate):
                return self._unpad(shorter, goal, slack)
        return draft

    def _worth(self, draft: Draft, goal: Goal) -> float:
        gain, weight, length = self._totals(draft)
        return worth(goal, gain, weight) - goal.condition_cost * length if weight else -np.inf

    def _find_best_test(self, others: Draft, rest: Tests, goal: Goal, rank: int) -> Test | None:
        bins, sums, covered = self._bins, self._tally(others, rest), self._totals(others)[:2]
        tested = np.zeros(len(bins.features), bool)
        for test in rest:
            tested[test.feature] = True
        found = best_test(sums, bins.starts, bins.is_category, bins.digits, covered, goal, tested, rank).tolist()
        return Test(found[0], found[1], tuple(sorted(found[2:]))) if found else None

    def _find_tally(self, others: Draft, rest: Tests) -> Floats:
        (rows,) = (self._inside(rest) > self._covered(others)).nonzero()
        return tally(rows, self._bins.codes, self._bins.starts, self._gains, self._weights)

    def _find_totals(self, draft: Draft) -> tuple[float, float, float]:
        """The gain and weight of a draft's rows, and its length in conditions."""
        gain, weight = totals(self._covered(draft).nonzero()[0], self._gains, self._weights)
        return gain, weight, sum(map(self._length, draft))

    def _find_length(self, clause: Tests) -> float:
        digits, starts = self._bins.digits, self._bins.starts
        details = sum(len(test.bins) - 1 + digits.item(starts.item(test.feature) + test.bins[0]) for test in clause)
        return len(clause) + DETAIL_COST * float(details)

    def _find_inside(self, clause: Tests) -> Flags:
        return reduce(np.logical_and, map(self._passing, clause)) if clause else np.ones(len(self._gains), bool)

    def _find_covered(self, draft: Draft) -> Flags:
        return reduce(np.logical_or, map(self._inside, draft)) if draft else np.zeros(len(self._gains), bool)

    def _rule(self, draft: Draft) -> Rule:
        """The widest clause comes first."""
        clauses = sorted(draft, key=lambda clause: -self._totals((clause,))[1])
        return Rule.of(*(self._bins.conditions(self._narrowest_first(clause)) for clause in clauses))

    def _narrowest_first(self, clause: Tests) -> list[Test]:
        """The two ends of a range stay together."""
        ranges = [tuple(tests) for _, tests in groupby(clause, lambda test: test.feature)]
        return [test for tests in sorted(ranges, key=lambda tests: self._totals((tests,))[1]) for test in tests]


def _without(items: tuple[Item, ...], place: int) -> tuple[Item, ...]:
    return items[:place] + items[place + 1 :]


def _with(items: tuple[Item, ...], item: Item) -> tuple[Item, ...]:
    """An empty clause is no clause."""
    return tuple(sorted(set(items) | {item})) if item else items


def _shorter_clauses(draft: Draft) -> Iterator[Draft]:
    for place, clause in enumerate(draft):
        for at in range(len(clause)):
            yield _with(_without(draft, place), _without(clause, at))


def _shorter_lists(draft: Draft) -> Iterator[Draft]:
    for place, clause in enumerate(draft):
        for at, test in enumerate(clause):
            for bins in filter(None, combinations(test.bins, len(test.bins) - 1)):
                yield _with(_without(draft, place), _with(_without(clause, at), test._replace(bins=bins)))


def _mergers(draft: Draft) -> Iterator[Draft]:
    for one, other in combinations(draft, 2):
        differing = set(one) ^ set(other)
        if len(one) == len(other) and len(differing) == 2:
            first, second = differing
            bins = tuple(sorted({*first.bins, *second.bins}))
            if first.feature == second.feature and first.op == second.op == IN and len(bins) <= MAX_LISTED:
                shared = tuple(test for test in one if test in other)
                rest = tuple(clause for clause in draft if clause not in (one, other))
                yield _with(rest, _with(shared, first._replace(bins=bins)))
