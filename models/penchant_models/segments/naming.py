"""Short names for segments, such as `high-length-of-stay-and-australia`, that last from version to version."""

import re
from collections.abc import Iterator, Sequence
from itertools import count, permutations

import numpy as np
from numpy.typing import NDArray

from penchant_models.arrays import Floats
from penchant_models.audiences.kernels import MAX_LISTED
from penchant_models.audiences.rule import Condition, Rule

MAX_LENGTH = 44
SAME_PEOPLE, MOSTLY_THE_SAME = 0.8, 0.5
"""Overlaps (Jaccard) between two segments. Only one segment can exceed a half."""


def inherited_names(
    labels: NDArray[np.intp], rules: Sequence[Rule | None], previous: Sequence[str | None], weights: Floats
) -> dict[int, str]:
    """The earlier name of each segment that holds the same people, judged on the rows that have an earlier name.

    Where only most of the people are the same, the segment's rule must still say what the name says.
    """
    earlier = np.array([name or "" for name in previous])
    names: dict[int, str] = {}
    for name in np.unique(earlier[earlier != ""]).tolist():
        then = earlier == name
        both = np.bincount(labels, weights * then)
        either = np.bincount(labels, weights * (earlier != "")) + weights[then].sum() - both
        for label in np.flatnonzero(both > MOSTLY_THE_SAME * either).tolist():
            if both[label] > SAME_PEOPLE * either[label] or _describes(name, rules[label]):
                names[label] = name
    return names


def fresh_name(rule: Rule | None, taken: set[str]) -> str:
    """A name from the conditions of the rule's widest clause, which is none of `taken`."""
    return next(name for name in _names(rule) if name not in taken)


def _describes(name: str, rule: Rule | None) -> bool:
    traits = {trait for lead in range(MAX_LISTED) for trait in _traits(rule, lead)}
    traits = {trait for trait in traits if _shortened(trait) in name}
    wordings = ("-and-".join(chosen) for length in (1, 2, 3) for chosen in permutations(traits, length))
    return any(re.fullmatch(rf"{re.escape(_shortened(words))}(-\d+)?", name) for words in wordings)


def _shortened(name: str) -> str:
    return name[:MAX_LENGTH].rstrip("-")


def _traits(rule: Rule | None, lead: int = 0) -> list[str]:
    """A few words for each feature that the rule's widest clause tests. A list is known by its value at `lead`."""
    by_feature = rule.any[0].by_feature().values() if rule else ()
    return [trait for tests in by_feature if (trait := _slug(_trait(tests, lead)))] or ["segment"]


def _names(rule: Rule | None) -> Iterator[str]:
    traits = _traits(rule)
    # "Other routes" says little, and serves only where there is nothing else to say.
    traits = [trait for trait in traits if not trait.startswith("other-")] or traits
    options = ["-and-".join(part) for part in (traits[:2], traits[::2], traits[:1], traits[1:]) if part]
    fitting = [name for name in options if len(name) <= MAX_LENGTH] or [_shortened(traits[0])]
    yield from fitting
    yield from (f"{fitting[0]}-{number}" for number in count(2))


def _trait(tests: Sequence[Condition], lead: int) -> str:
    first = tests[0]
    if first.is_comparison:
        return f"{'mid' if len(tests) > 1 else 'high' if '>' in first.op else 'low'} {first.feature}"
    value, wanted = first.listed[lead % len(first.listed)], first.op == "in"
    if isinstance(value, bool):
        return first.feature if value == wanted else f"not {first.feature}"
    if isinstance(value, int):
        return f"low {first.feature}"
    if len(first.listed) > 1:
        return f"{first.feature} like {value}" if wanted else f"other {first.feature}"
    # A word such as "Australia" speaks for itself; a code or a bare "yes" needs its feature.
    word = str(value) if re.fullmatch(r"[^\W\d][^\d]{3,}", str(value)) else f"{first.feature} {value}"
    return word if wanted else f"not {word}"


def _slug(text: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    return "-".join(re.findall(r"[^\W_]+", spaced.lower()))
