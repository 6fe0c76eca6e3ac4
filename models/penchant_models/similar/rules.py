"""Fuzzy rules that a person can read and edit: Mamdani inference with centroid defuzzification (Mamdani and
Assilian 1975)."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from penchant_models.errors import BadInput

Values: TypeAlias = NDArray[np.float32]

INPUTS = ("text", "attributes", "polarity")
OUTPUT = "similarity"
MAX_CHARACTERS = 20_000
GRID = np.linspace(0, 1, 101, dtype=np.float32)
PAIRS_PER_BLOCK = 1_024

DEFAULT_RULES = """\
# Each measure of a pair of items runs from 0 to 1:
#   text        the cosine of their words
#   attributes  the Jaccard overlap of their attributes
#   polarity    the distance between their sentiments
# A term is a triangle (start, peak, end) or a trapezoid (start, two ends of the top, end).
text low = 0 0 0.3
text medium = 0 0.3 0.65
text high = 0.3 0.65 1
text same = 0.65 1 1
attributes different = 0 0 0.3
attributes alike = 0 1 1
polarity opposed = 0.25 1 1
similarity none = 0 0 0.25
similarity low = 0 0.25 0.5
similarity medium = 0.25 0.5 0.75
similarity high = 0.5 0.75 1
similarity top = 0.75 1 1

# A rule that tests a measure which is switched off is passed over.
if text is low then similarity is low
if text is medium then similarity is medium
if text is high then similarity is high
if text is same then similarity is top
if text is low and attributes is alike then similarity is medium
if text is medium and attributes is alike then similarity is high
if text is high and attributes is alike then similarity is top
if text is low and attributes is different then similarity is none
if text is medium and attributes is different then similarity is low
if text is high and attributes is different then similarity is medium
if text is same and attributes is not alike then similarity is high
if text is low and polarity is opposed then similarity is none
if text is medium and polarity is opposed then similarity is low
if text is high and polarity is opposed then similarity is medium
"""

_TERM = re.compile(r"(\w+) (\w+) ?= ?(.+)")
_RULE = re.compile(r"if (.+) then (\w+) is (\w+)")
_CONDITION = re.compile(r"(\w+) is (not )?(\w+)")


class Term(NamedTuple):
    start: float
    top_start: float
    top_end: float
    end: float

    def membership(self, values: Values) -> Values:
        rising = (
            (values - self.start) / (self.top_start - self.start)
            if self.top_start > self.start
            else values >= self.start
        )
        falling = (self.end - values) / (self.end - self.top_end) if self.end > self.top_end else values <= self.end
        return np.clip(np.minimum(rising, falling, dtype=np.float32), 0, 1)


class Condition(NamedTuple):
    measure: str
    term: Term
    negated: bool

    def truth(self, measures: Mapping[str, Values]) -> Values:
        degree = self.term.membership(measures[self.measure])
        return 1 - degree if self.negated else degree


class Rule(NamedTuple):
    conditions: tuple[Condition, ...]
    conclusion: Term


@dataclass(frozen=True)
class Rules:
    rules: tuple[Rule, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        if len(text) > MAX_CHARACTERS:
            raise BadInput(f"Rules are limited to {MAX_CHARACTERS:,} characters.", "rules")
        terms: dict[tuple[str, str], Term] = {}
        rules = []
        for number, written in enumerate(text.splitlines(), 1):
            line = " ".join(written.partition("#")[0].lower().split())
            try:
                if term := _TERM.fullmatch(line):
                    terms[term[1], term[2]] = _term(term[1], term[3])
                elif line:
                    rules.append(_rule(line, terms))
            except ValueError as error:
                raise BadInput(f"Line {number} of the rules, {written.strip()!r}: {error}.", "rules") from None
        return cls(tuple(rules))

    def given(self, inputs: tuple[str, ...]) -> "Rules":
        """The rules that test only these measures."""
        usable = tuple(rule for rule in self.rules if all(part.measure in inputs for part in rule.conditions))
        if not usable:
            raise BadInput(f"There is no rule that tests only {' and '.join(inputs)}.", "rules")
        return Rules(usable)

    def similarity(self, measures: Mapping[str, Values]) -> Values:
        """A rule holds as far as its weakest condition does, and cuts its conclusion off at that height. The result is
        the centre of the area under all the conclusions, or 0 where no rule holds."""
        heights: dict[Term, Values] = {}
        for rule in self.rules:
            truth = np.minimum.reduce([condition.truth(measures) for condition in rule.conditions])
            heights[rule.conclusion] = np.maximum(heights.setdefault(rule.conclusion, truth), truth)
        shapes = {term: term.membership(GRID)[:, None] for term in heights}
        # The ends of the grid count half, as in the trapezoid rule.
        widths = np.where((GRID > 0) & (GRID < 1), np.float32(1), np.float32(0.5))
        centres = np.empty(len(measures["text"]), np.float32)
        for start in range(0, len(centres), PAIRS_PER_BLOCK):
            block = slice(start, start + PAIRS_PER_BLOCK)
            outline = np.zeros((len(GRID), len(centres[block])), np.float32)
            for term, shape in shapes.items():
                under = slice(GRID.searchsorted(term.start - 1e-6), GRID.searchsorted(term.end + 1e-6))
                np.maximum(outline[under], np.minimum(shape[under], heights[term][block]), out=outline[under])
            centres[block] = (widths * GRID) @ outline / np.maximum(widths @ outline, 1e-12)
        return centres


def _term(measure: str, numbers: str) -> Term:
    if measure not in (*INPUTS, OUTPUT):
        raise ValueError(f"the measures are {', '.join(INPUTS)} and {OUTPUT}")
    words = numbers.split()
    corners = [float(word) for word in words if re.fullmatch(r"\d*\.?\d+", word)]
    if len(corners) != len(words) or len(corners) not in (3, 4) or corners != sorted(corners) or corners[-1] > 1:
        raise ValueError("a term needs three or four numbers, rising from 0 to 1")
    if measure == OUTPUT and corners[-1] - corners[0] < 0.02:
        raise ValueError(f"a term of {OUTPUT} must be at least 0.02 wide")
    return Term(corners[0], corners[1], corners[-2], corners[-1])


def _rule(line: str, terms: Mapping[tuple[str, str], Term]) -> Rule:
    def term(measure: str, name: str) -> Term:
        if (measure, name) not in terms:
            raise ValueError(f"no term '{measure} {name}' is defined above it")
        return terms[measure, name]

    rule = _RULE.fullmatch(line)
    parts = [_CONDITION.fullmatch(part) for part in rule[1].split(" and ")] if rule else []
    if not rule or rule[2] != OUTPUT or not all(part and part[1] != OUTPUT for part in parts):
        raise ValueError(
            "write 'text low = 0 0 0.3' or 'if text is low and polarity is opposed then similarity is none'"
        )
    conditions = tuple(Condition(part[1], term(part[1], part[3]), bool(part[2])) for part in parts if part)
    return Rule(conditions, term(OUTPUT, rule[3]))
