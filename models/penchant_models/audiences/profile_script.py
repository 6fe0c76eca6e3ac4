"""A rule as an Adobe Target profile script, which returns "true" or "false" from the parameters of each mbox call.

Target runs scripts in Rhino, and disables one that takes over 2,000 instructions, of which each function call is 100.
Adobe also advises against regular expressions. So the script makes one call to read each parameter, and two more to
trim and lower them all. The rest is operators, and look-ups in object literals, whose entries cost 2 each.
"""

import json
import re
import zlib
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from penchant_models.audiences.rule import Condition, Rule
from penchant_models.errors import BadInput
from penchant_models.values import FLAG_WORDS, MISSING_WORDS, NO_BREAK_SPACE

MAX_INSTRUCTIONS = 2000
MAX_NAME = 50
ADVISED_LENGTH = 1300

_CALL = 100
_AS_NUMBERS = {"": "NaN", **{word: str(int(flag)) for word, flag in FLAG_WORDS.items()}}
_ZEROS = "0" * 12


class _Code(NamedTuple):
    text: str
    instructions: int
    """The most that Rhino counts for it."""


def to_profile_script(rule: Rule) -> str:
    """Raises BadInput if some visitor could take the script past Target's limit."""
    if (needed := instructions(rule)) > MAX_INSTRUCTIONS:
        raise BadInput(
            f"The profile script would take up to {needed:,} instructions, and Target disables one past "
            f"{MAX_INSTRUCTIONS:,}. Test fewer features, or let Penchant decide the audience and pass it to Target."
        )
    return "\n".join(line.text for line in _script(rule))


def instructions(rule: Rule) -> int:
    """An upper bound on what the script costs, whatever the parameters."""
    return _cost(_script(rule))


def script_name(audience: str) -> str:
    """A name that Target takes. One that loses letters gains a checksum, so that it stays its own."""
    name = "penchant_" + re.sub(r"[^a-z0-9]+", "_", audience.lower()).strip("_")
    if len(name) <= MAX_NAME and audience.isascii():
        return name
    return f"{name[: MAX_NAME - 9]}_{zlib.crc32(audience.encode()):08x}"


def _script(rule: Rule) -> list[_Code]:
    """A rule with many lists of whole numbers fits only if it allows for one zero after a point, as in 2.0."""
    lines = list(_lines(rule, any_zeros=True))
    return lines if _cost(lines) <= MAX_INSTRUCTIONS else list(_lines(rule, any_zeros=False))


def _cost(lines: list[_Code]) -> int:
    return sum(line.instructions for line in lines)


def _lines(rule: Rule, *, any_zeros: bool) -> Iterator[_Code]:
    places = {feature: place for place, feature in enumerate(rule.features)}
    # In an array, null and undefined become empty text.
    reads = ", ".join(f'[mbox.param({_string(feature)})] + ""' for feature in places)
    yield _Code(f"var x, t = [{reads}];", len(places) * (_CALL + 17) + 6)
    yield _Code("var on = Function.prototype.call, text = String.prototype;", 22)
    yield _Code("t = t.map(on, text.trim).map(on, text.toLowerCase);", 2 * _CALL + 32)
    if numbers := dict.fromkeys(places[test.feature] for test in rule.conditions if test.is_comparison):
        yield _Code(f"var words = {_table(_AS_NUMBERS)};", 28)
    for place in numbers:
        # JavaScript would take 0x10, 0o10 and 0b10 for numbers.
        yield _Code(f'var n{place} = (x = t[{place}]) in words ? words[x] : x > "0a" && x < "1" ? NaN : +x;', 44)
    for place in dict.fromkeys(places[test.feature] for test in rule.conditions if any_zeros and test.whole_levels):
        # Only a whole number with a point and zeros sorts between these two, and it is the level without them.
        yield _Code(f'if ((x = t[{place}]) >= +x + ".0" && x <= +x + ".{_ZEROS}") t[{place}] = +x;', 46)
    for number, clause in enumerate(rule.any):
        tests = [_test(condition, places[condition.feature], any_zeros) for condition in clause.all]
        joined = " && ".join(test.text for test in tests)
        yield _Code(f"{'  || ' if number else 'return '}({joined})", _cost(tests) + 5 * len(tests))
    yield _Code('  ? "true" : "false";', 10)


def _test(condition: Condition, place: int, any_zeros: bool) -> _Code:
    if condition.is_comparison:
        return _Code(f"n{place} {condition.op} {condition.value!r}", 9)
    words = {*condition.levels, *(level.replace(" ", NO_BREAK_SPACE) for level in condition.levels)}
    words.update(() if any_zeros else (f"{level}.0" for level in condition.whole_levels))
    words.update(MISSING_WORDS if condition.op == "not_in" else ())
    # As a key, a word such as __proto__ would not name an entry.
    special = sorted(word for word in words if word.startswith("__"))
    tests = [f"{_table(dict.fromkeys(sorted(words.difference(special)), 1))}[t[{place}]] === 1"]
    tests += [f"t[{place}] === {_string(word)}" for word in special]
    negation = "!" if condition.op == "not_in" else ""
    return _Code(f"{negation}({' || '.join(tests)})", 2 * len(words) + 14 * len(special) + 15)


def _table(entries: Mapping[str, object]) -> str:
    return "{" + ",".join(f"{_string(word)}:{number}" for word, number in entries.items()) + "}"


def _string(text: str) -> str:
    """Safe also where the script is shown inside a page's script element."""
    return json.dumps(text).replace("<", "\\u003c")
