"""Many rules against one visitor, in a few microseconds.

Every clause of every rule is one bit of a Python integer. A feature's value selects a precomputed mask of the clauses
that it does not rule out: by bisection among that feature's thresholds, or by a look-up of its level. The AND of one
mask per feature leaves the clauses that hold, so the cost grows with the features tested and hardly with the rules.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate
from math import inf, nextafter
from operator import or_

from penchant_models.audiences.rule import COLLECTIONS, Condition, Rule, levels_of, number_of

Tests = Sequence[tuple[int, Condition]]
"""Conditions on one feature, each with the bit of its clause."""


class Matcher:
    """Gives the same answers as `Rule.matches`, for all of `rules` at once."""

    def __init__(self, rules: Mapping[str, Rule]) -> None:
        clauses = [(name, clause) for name, rule in rules.items() for clause in rule.any]
        # The first clause takes the highest bit, since the highest is the cheapest to find.
        bits = [1 << place for place in reversed(range(len(clauses)))]
        tests = defaultdict[tuple[str, bool], list[tuple[int, Condition]]](list)
        rule_bits = defaultdict[str, int](int)
        for bit, (name, clause) in zip(bits, clauses, strict=True):
            rule_bits[name] |= bit
            for condition in clause.all:
                tests[condition.feature, condition.is_comparison].append((bit, condition))
        self._every = every = sum(bits)
        self._masks = [
            (feature, (_Thresholds if is_comparison else _Lists)(found, every).mask)
            for (feature, is_comparison), found in tests.items()
        ]
        self._owners = [(name, every ^ rule_bits[name]) for name, _ in reversed(clauses)]

    def matching(self, values: Mapping[str, object]) -> list[str]:
        """The names of the rules that match, in the order in which the rules were given."""
        holding = self._every
        for feature, mask in self._masks:
            holding &= mask(values.get(feature))
        names = []
        while holding:
            name, other_rules = self._owners[holding.bit_length() - 1]
            names.append(name)
            holding &= other_rules
        return names


def _passed(tests: Tests, value: object, every: int) -> int:
    """`every` without the clauses that have a condition which `value` fails."""
    return every & ~sum({bit for bit, condition in tests if not condition.holds(value)})


class _Thresholds:
    """The comparisons on one feature. Their thresholds cut the numbers into stretches that share a mask."""

    def __init__(self, tests: Tests, every: int) -> None:
        thresholds = {condition.threshold for _, condition in tests}
        self._ends = sorted(thresholds | {nextafter(threshold, -inf) for threshold in thresholds})
        ends = [*self._ends, nextafter(self._ends[-1], inf)]
        # A lower bound fails on every stretch before some one, and an upper bound on every stretch from some one on.
        fail_before, fail_from = [0] * (len(ends) + 1), [0] * (len(ends) + 1)
        for bit, condition in tests:
            is_lower = condition.op.startswith(">")
            turn = (bisect_left if condition.op in (">=", "<") else bisect_right)(ends, condition.threshold)
            (fail_before if is_lower else fail_from)[turn] |= bit
        too_low, too_high = list(accumulate(reversed(fail_before[1:]), or_))[::-1], accumulate(fail_from[:-1], or_)
        self._masks = [every & ~(low | high) for low, high in zip(too_low, too_high, strict=True)]
        self._missing = _passed(tests, None, every)

    def mask(self, value: object) -> int:
        number = number_of(value)
        return self._missing if number is None else self._masks[bisect_left(self._ends, number)]


class _Lists:
    """The `in` and `not_in` conditions on one feature."""

    def __init__(self, tests: Tests, every: int) -> None:
        self._tests = tests
        self._listing = defaultdict[str, set[int]](set)
        self._clauses = defaultdict[int, list[int]](list)
        for place, (bit, condition) in enumerate(tests):
            self._clauses[bit].append(place)
            for level in condition.levels:
                self._listing[level].add(place)
        self._missing = _passed(tests, None, every)
        self._unlisted = every & ~sum({bit for bit, condition in tests if condition.op == "in"})
        self._masks = {level: self._mask(places) for level, places in self._listing.items()}

    def mask(self, value: object) -> int:
        levels = levels_of(value)
        if levels is None:
            return self._missing
        if not isinstance(value, COLLECTIONS):
            return self._masks.get(levels[0], self._unlisted)
        listed = [level for level in levels if level in self._masks]
        if len(listed) > 1:
            return self._mask(set[int]().union(*(self._listing[level] for level in listed)))
        return self._masks[listed[0]] if listed else self._unlisted

    def _mask(self, hit: set[int]) -> int:
        """The mask of a value that is found in the lists of the tests at the places `hit`, and in no others."""
        mask = self._unlisted
        for bit in {self._tests[place][0] for place in hit}:
            holds = all((place in hit) == (self._tests[place][1].op == "in") for place in self._clauses[bit])
            mask = mask | bit if holds else mask & ~bit
        return mask
