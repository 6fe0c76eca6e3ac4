"""A personal policy: what each arm is expected to earn from one visitor, as a sum of small look-up tables.

It is plain JSON and needs no library, so it can stand in an experiment, a snapshot or a site file.
"""

from bisect import bisect_right
from collections.abc import Callable, Mapping
from functools import cached_property
from math import exp
from operator import add
from typing import Self

from pydantic import Field, model_validator

from penchant_models.config import Strict
from penchant_models.values import as_category, as_number

Facts = Mapping[str, object]
"""A visitor's features and facts, under folded names."""


class Axis(Strict):
    """One fact, in bins. The last bin is for a value that is missing or of the wrong type."""

    fact: str
    cuts: tuple[float, ...] = ()
    """Of a number or flag: where each bin but the first begins."""
    levels: tuple[str, ...] = ()
    """Of a category: a bin for each of these, and then one for all others."""

    @property
    def size(self) -> int:
        return len(self.levels or self.cuts) + 2

    @cached_property
    def bin_of(self) -> Callable[[object], int]:
        cuts, missing = self.cuts, self.size - 1
        codes = {level: code for code, level in enumerate(self.levels)}

        def of_level(value: object) -> int:
            level = as_category(value)
            return missing if level is None else codes.get(level, missing - 1)

        def of_number(value: object) -> int:
            try:
                number = as_number(value)
            except ValueError:
                return missing
            return missing if number is None else bisect_right(cuts, number)

        return of_level if codes else of_number


class Term(Strict):
    """What one fact, or two together, add to each arm's gain."""

    axis: Axis
    across: Axis | None = None
    gains: tuple[tuple[float, ...], ...]
    """A row for each bin of `axis`, and within it of `across`; a column for each arm."""


class Policy(Strict):
    """Gains are in money after each arm's cost. Only their differences mean anything."""

    arms: tuple[str, ...] = Field(min_length=2)
    base: tuple[float, ...]
    terms: tuple[Term, ...]
    doubt: float = Field(gt=0)
    """The lead at which one arm is given e times as often as another, while the experiment explores."""

    @model_validator(mode="after")
    def _tables_fit(self) -> Self:
        sizes_fit = all(len(t.gains) == t.axis.size * (t.across.size if t.across else 1) for t in self.terms)
        rows = [self.base, *(row for term in self.terms for row in term.gains)]
        if not sizes_fit or any(len(row) != len(self.arms) for row in rows):
            raise ValueError("a policy needs a row of gains for each bin, with a gain for each arm")
        return self

    @property
    def reads(self) -> frozenset[str]:
        """The folded names of the features and facts that it needs."""
        return frozenset(axis.fact for term in self.terms for axis in (term.axis, term.across) if axis)

    def gains(self, facts: Facts) -> list[float]:
        gains = list(self.base)
        for term in self.terms:
            row = term.axis.bin_of(facts.get(term.axis.fact))
            if across := term.across:
                row = row * across.size + across.bin_of(facts.get(across.fact))
            gains = list(map(add, gains, term.gains[row]))
        return gains

    def best_arm(self, facts: Facts) -> str:
        gains = self.gains(facts)
        return self.arms[gains.index(max(gains))]

    def odds(self, facts: Facts) -> list[float]:
        """How likely each arm is to be this visitor's best, against the likeliest."""
        gains = self.gains(facts)
        most = max(gains)
        return [exp((gain - most) / self.doubt) for gain in gains]
