"""Titles for segments, such as "Trip length 7+, party size 3+": their rules, cut down to what fits on a slide."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, count, product

from penchant_models.audiences.rule import Condition, Rule, spell, spell_range

SHORT_LENGTH, MAX_LENGTH = 60, 90
_VALUES_SHOWN, _VALUE_LENGTH = 3, 24
_NEGATED = re.compile(r"(^|: )not ")
_BOUNDS = {"<": "under {}", "<=": "up to {}", ">": "over {}", ">=": "{}+"}


def fresh_title(rule: Rule | None, strongest: Sequence[str], taken: Sequence[str], others: Sequence[Rule] = ()) -> str:
    """Gives the fullest short title, with its features in the order of `strongest`.

    Lists are cut short first, and then a clause's last conditions, which narrow it least. The title is longer if the
    short one is `taken`, or would be as true of one of the `others`.
    """
    options = [words[0].upper() + words[1:] for words in _wordings(rule, strongest)] if rule else ["Other visitors"]
    short = next((place for place, title in enumerate(options) if len(title) <= SHORT_LENGTH), len(options) - 1)
    fuller = [title for title in reversed(options[:short]) if len(title) <= MAX_LENGTH]
    numbered = (f"{options[short]} ({number})" for number in count(2))
    fitting = sorted([options[short], *fuller], key=lambda title: any(_is_true_of(title, other) for other in others))
    return next(title for title in chain(fitting, numbered) if title not in taken)


def _is_true_of(title: str, rule: Rule) -> bool:
    """Says whether one of the title's alternatives holds for every clause of the rule."""
    clauses = [
        {_trait(tests, values).lower() for tests in each.by_feature().values() for values in (_VALUES_SHOWN, 1)}
        for each in rule.any
    ]
    alternatives = [set(words.split(", ")) for words in re.split(";? or ", title.lower())]
    return any(all(said <= traits for traits in clauses) for said in alternatives)


def _wordings(rule: Rule, strongest: Sequence[str]) -> Iterator[str]:
    """Yields titles, fullest first. Each speaks for every clause: by what they share, or by something of each."""

    def joined(traits: dict[str, str], most: int) -> str:
        kept = list(traits)[:most]
        return ", ".join(traits[name] for name in dict.fromkeys([*strongest, *kept]) if name in kept)

    for most, values in product((3, 2, 1), (_VALUES_SHOWN, 1)):
        clauses = [{name: _trait(tests, values) for name, tests in each.by_feature().items()} for each in rule.any]
        shared = {name: trait for name, trait in clauses[0].items() if all(c.get(name) == trait for c in clauses)}
        own = [{name: trait for name, trait in traits.items() if name not in shared} for traits in clauses]
        either = dict.fromkeys(joined(traits, most) for traits in own) if all(own) else {}
        # "Channel: not web or stay 7+" would read as if the "not" held for both.
        is_plain = (most == 1 or max(map(len, own)) <= 1) and not any(_NEGATED.search(each) for each in either)
        between = " or " if is_plain else "; or "
        yield ", with ".join(filter(None, [joined(shared, 3 if own[0] else most), between.join(either)]))


def _trait(tests: Sequence[Condition], values: int) -> str:
    first, column = tests[0], _in_words(tests[0].feature)
    if first.is_comparison:
        return f"{column} {spell_range(tests) or _BOUNDS[first.op].format(spell(first.threshold))}"
    lead, wanted = first.listed[0], first.op == "in"
    if isinstance(lead, bool):
        return column if lead == wanted else f"not {column}"
    if not isinstance(lead, str):
        return f"{column} {spell(lead)}"
    shown = [text if len(text) <= _VALUE_LENGTH else f"{text[:_VALUE_LENGTH]}…" for text in map(spell, first.listed)]
    more = f" and {len(shown) - values} more" if len(shown) > values else ""
    return f"{column}: {'' if wanted else 'not '}{'/'.join(shown[:values])}{more}"


def _in_words(column: str) -> str:
    """`trip_length` and `TripLength` are both "trip length". An abbreviation keeps its capitals."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[_.]", " ", column).split()
    return " ".join(word if word.isupper() else word.lower() for word in words) or column
