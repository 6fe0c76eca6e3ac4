"""A rule as an Adobe Target profile script, which returns "true" or "false" from the parameters of each mbox call.

Target runs scripts in Rhino, counts every function call as 100 of 2,000 allowed instructions, and disables a script of
over 2 KB. So the script is ECMAScript 3, and makes one call to read each feature and about one to test it.
"""

import json
import re
from collections.abc import Iterable

from penchant_models.audiences.rule import Condition, Rule
from penchant_models.errors import BadInput
from penchant_models.values import FLAG_WORDS, MISSING_WORDS

MAX_LENGTH = 2000
ADVISED_LENGTH = 1300

_DECIMAL = r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?"


def to_profile_script(rule: Rule) -> str:
    """Raises BadInput if the script would be too long for Target."""
    places = {feature: place for place, feature in enumerate(rule.features, 1)}
    comparisons = [condition for condition in rule.conditions if condition.is_comparison]
    # In an array, null and undefined become empty text.
    lines = [f'var t{place} = [mbox.param({_string(feature)})] + "";' for feature, place in places.items()]
    if comparisons:
        lines.append(f"var number = {_pattern([_DECIMAL])};")
    if flags := {condition.feature for condition in comparisons if condition.flag_words}:
        yes, no = (_pattern(word for word, flag in FLAG_WORDS.items() if flag is wanted) for wanted in (True, False))
        lines.append(f"var yes = {yes}, no = {no};")
    for feature in dict.fromkeys(condition.feature for condition in comparisons):
        text = f"t{places[feature]}"
        as_flag = f"yes.test({text}) ? 1 : no.test({text}) ? 0 : " if feature in flags else ""
        lines.append(f"var n{places[feature]} = number.test({text}) ? +{text} : {as_flag}NaN;")
    clauses = (" && ".join(_test(test, places[test.feature]) for test in clause.all) for clause in rule.any)
    script = "\n".join([*lines, "return (" + ")\n  || (".join(clauses) + ') ? "true" : "false";'])
    if len(script) > MAX_LENGTH:
        raise BadInput(
            f"The profile script would be {len(script):,} characters long, and Target disables one of over "
            f"{MAX_LENGTH:,}. Shorten the rule, or let Penchant decide it and pass the audience's name to Target."
        )
    return script


def _test(condition: Condition, place: int) -> str:
    if condition.is_comparison:
        return f"n{place} {condition.op} {condition.value!r}"
    # As written too: the lower case of a letter such as İ is two letters, which no pattern matches without case.
    written = {text for value in condition.listed if not (text := str(value).strip()).isascii()}
    words = sorted(condition.levels | written | (MISSING_WORDS if condition.op == "not_in" else set()))
    whole = condition.whole_levels
    pattern = _pattern(_escaped(word) + (r"(\.0+)?" if word in whole else "") for word in words)
    return f"{'!' if condition.op == 'not_in' else ''}{pattern}.test(t{place})"


def _pattern(alternatives: Iterable[str]) -> str:
    return rf"/^\s*({'|'.join(alternatives)})\s*$/i"


def _escaped(text: str) -> str:
    """A space stands for a no-break space too."""
    return re.sub(r"[^\w #-]", lambda match: _code_units(match[0]), text, flags=re.ASCII).replace(" ", r"[ \xa0]")


def _string(text: str) -> str:
    """Safe also where the script is shown inside a page's script element."""
    return json.dumps(text).replace("<", _code_units("<"))


def _code_units(character: str) -> str:
    return "\\u" + character.encode("utf-16-be").hex(" ", 2).replace(" ", "\\u")
