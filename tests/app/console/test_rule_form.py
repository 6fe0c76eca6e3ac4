import pytest
from hypothesis import given
from hypothesis import strategies as st

from penchant.console.forms.rules import read_rule, value_text
from penchant_models.audiences.rule import Condition, Rule, levels_of
from penchant_models.errors import BadInput

WORDS = st.text(" ,\"'\n<aB1.é", min_size=1, max_size=6).filter(levels_of)
NUMBERS = st.integers(-(10**9), 10**9) | st.floats(-1e12, 1e12)
CONDITIONS = st.builds(Condition, feature=WORDS, op=st.sampled_from(["<", ">="]), value=NUMBERS) | st.builds(
    Condition,
    feature=WORDS,
    op=st.just("in"),
    value=st.lists(WORDS | st.booleans() | st.integers(), min_size=1, max_size=3),
)


def fields(*clauses):
    for clause in clauses:
        yield "clause", ""
        for row in clause:
            yield from zip(("feature", "op", "value"), row, strict=True)


def meaning(rule):
    return [[(c.feature, c.op, c.levels or c.threshold) for c in clause.all] for clause in rule.any]


@given(st.lists(st.lists(CONDITIONS, min_size=1, max_size=3), min_size=1, max_size=3))
def test_a_rule_means_the_same_after_passing_through_the_form(clauses):
    rows = [[(test.feature, test.op, value_text(test)) for test in clause] for clause in clauses]
    assert meaning(read_rule(fields(*rows))) == meaning(Rule.of(*clauses))


def test_a_list_may_be_typed_or_pasted_from_a_column_and_an_emptied_clause_is_dropped():
    rule = read_rule(fields([], [("country", "in", 'Peru,"Korea, South" ,\r\nChad\r\n')]))
    assert rule == Rule.of([Condition(feature="country", op="in", value=("Peru", "Korea, South", "Chad"))])


@pytest.mark.parametrize(
    ("clause", "message"),
    [
        ([], "at least one condition"),
        ([("stay", ">", " ")], "Give a value for stay"),
        ([("stay", ">", "long")], "“stay is over” needs a number"),
        ([("stay", ">", "inf")], "needs a number"),
        ([("route", "in", ",")], "route: in needs a list"),
    ],
)
def test_a_mistake_is_named(clause, message):
    with pytest.raises(BadInput, match=message):
        read_rule(fields(clause))
