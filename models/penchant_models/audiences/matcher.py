"""Many rules against one visitor, in a few microseconds.

Every clause of every rule is one bit of a Python integer. A feature's value selects a precomputed mask of the clauses
that it does not rule out: by bisection among that feature's thresholds, or by a look-up of its level. The AND of one
mask per feature leaves the clauses that hold, so the cost grows with the features tested and hardly with the rules.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import inf, nextafter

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
        self._masks = [_passed(tests, end, every) for end in [*self._ends, nextafter(self._ends[-1], inf)]]
        self._missing = _passed(tests, None, every)

    def mask(self, value: object) -> int:
        number = number_of(value)
        return self._missing if number is None else self._masks[bisect_left(self._ends, number)]


class _Lists:
    """The `in` and `not_in` conditions on one feature."""

    def __init__(self, tests: Tests, every: int) -> None:
        self._tests, self._every = tests, every
        self._listing = defaultdict[str, set[int]](set)
        for place, (_, condition) in enumerate(tests):
            for level in condition.levels:
                self._listing[level].add(place)
        self._missing = _passed(tests, None, every)
        self._unlisted = self._mask(set())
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
        failed = {bit for place, (bit, test) in enumerate(self._tests) if (place in hit) == (test.op == "not_in")}
        return self._every & ~sum(failed)
