"""A rule as the JsonLogic that Adobe Target's on-device SDKs evaluate against an mbox's parameters.

The Node and Python SDKs disagree on `<=`, `>=`, `==` and missing values, so presence is tested first and only strict
comparisons are used. Both add `NAME_lc`, in lower case, for each parameter that is a string.
"""

from collections.abc import Iterable
from math import inf, nextafter
from typing import Any, TypeAlias

from penchant_models.audiences.rule import Condition, Rule, number_of
from penchant_models.values import MISSING_NUMBER_WORDS, MISSING_WORDS, NO_BREAK_SPACE, as_category

Logic: TypeAlias = dict[str, Any]

OUTER_SPACES = " " * 8


def to_jsonlogic(rule: Rule) -> Logic:
    """Python's SDK raises on a parameter that begins like a number and is not plain decimal, such as "1,5" or "1e5"."""
    clauses = []
    for clause in rule.any:
        present = {"!": {"missing": list(dict.fromkeys(f"mbox.{test.feature}" for test in clause.all))}}
        clauses.append({"and": [present, *(_compare(t) if t.is_comparison else _look_up(t) for t in clause.all)]})
    return _any(clauses)


def _compare(condition: Condition) -> Logic:
    op, threshold = condition.op, condition.value
    if op.endswith("="):
        threshold = nextafter(condition.threshold, inf if op == "<=" else -inf)
    # Text that is no number is kept from the comparison, where Node would take blanks for 0 and Python would raise.
    # Digits and signs sort before ":", and letters after it.
    text = {"var": [f"mbox.{condition.feature}_lc", "0"]}
    blanks = sorted(word for word in MISSING_NUMBER_WORDS if word < ":")
    no_word = [{"<": [text, ":"]}, {"!": _any(_spells(text, blanks))}]
    number = {"and": [*no_word, {op[0]: [{"var": f"mbox.{condition.feature}"}, threshold]}]}
    return _any([number, {"in": [text, words]}]) if (words := condition.flag_words) else number


def _look_up(condition: Condition) -> Logic:
    levels = sorted(condition.levels)
    spellings = levels + [f"{level}.{zeros}" for level in condition.whole_levels for zeros in ("0", "00")]
    spellings += [level.replace(" ", NO_BREAK_SPACE) for level in levels if " " in level]
    if condition.op == "not_in":
        spellings += sorted(MISSING_WORDS)
    # A value that is no string has no lower case, and gets in its place a capital, which is in no spelling.
    tests = _spells({"var": [f"mbox.{condition.feature}_lc", "X"]}, spellings)
    tests += [{"===": [{"var": f"mbox.{condition.feature}"}, typed]} for level in levels for typed in _typed(level)]
    return _any(tests) if condition.op == "in" else {"!": _any(tests)}


def _spells(text: Logic, words: Iterable[str]) -> list[Logic]:
    """JsonLogic cannot trim. Text is a word with outer spaces if it lies within the padded word, and holds the word."""
    padded = {word: {"in": [text, OUTER_SPACES + word + OUTER_SPACES]} for word in words}
    return [{"and": [within, {"in": [word, text]}]} if word else within for word, within in padded.items()]


def _typed(level: str) -> list[bool | float]:
    """The flag or number, if any, whose level this is."""
    candidates = (True, False, number_of(level))
    return [value for value in candidates if value is not None and as_category(value) == level]


def _any(tests: list[Logic]) -> Logic:
    return tests[0] if len(tests) == 1 else {"or": tests}
