import subprocess
import sys

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from penchant_models.audiences.matcher import Matcher
from penchant_models.audiences.rule import Condition, Rule
from penchant_models.audiences.selection import select
from penchant_models.errors import BadInput

EXAMPLE = {
    "any": [
        {
            "all": [
                {"feature": "length_of_stay", "op": ">", "value": 19},
                {"feature": "route", "op": "in", "value": ["COKSYD", "COKMEL"]},
            ]
        },
        {"all": [{"feature": "member", "op": "not_in", "value": [True]}]},
    ]
}


def test_a_rule_keeps_its_json_and_reads_as_plain_words():
    rule = Rule.model_validate(EXAMPLE)
    assert rule.model_dump(mode="json") == EXAMPLE
    assert rule.features == ("length_of_stay", "route", "member")
    assert rule.describe() == "length_of_stay is over 19 and route is COKSYD or COKMEL; or member is not yes"


@pytest.mark.parametrize(
    ("op", "operand", "passing", "failing"),
    [
        (">", 19, [20, 19.5, "20", " 2e1 "], [19, "19.0", "abc", "1,500", [20], float("inf"), "NA"]),
        ("<=", 1, [1, "1.0", True, "no", -3], [1.01, "-", " "]),
        ("in", ["Web", "app"], ["WEB ", "App", ["store", "web"], {"app"}], ["we", 1, [], ["store"]]),
        ("not_in", ["Web"], ["kiosk", 0, "NA", [], ["app", None]], [" web", ["app", "WEB"]]),
        ("in", [2, "007"], [2, 2.0, "2", "2.00", "007"], [7, "02", 2.5, 20]),
        ("in", [True], [True, 1, 1.0, "Yes", "TRUE", "y", "1"], [False, 0, "no", 2]),
        ("in", [False], [False, 0, "No", "0.0"], [True, "yes"]),
    ],
)
def test_conditions_read_raw_values_and_fail_missing_ones(op, operand, passing, failing):
    condition = Condition(feature="x", op=op, value=operand)
    assert [value for value in passing if not condition.holds(value)] == []
    assert [value for value in [*failing, None, "", "NULL", float("nan"), {"a": 1}] if condition.holds(value)] == []


@pytest.mark.parametrize(
    ("op", "value", "complaint"),
    [
        (">", "19", "needs a number"),
        (">", True, "needs a number"),
        (">", [1], "needs a number"),
        ("<", float("nan"), "needs a number"),
        ("<", 10**400, "needs a number"),
        ("in", "web", "needs a list"),
        ("in", [], "needs a list"),
        ("in", ["null"], "missing value"),
        ("in", [["a"]], "cannot be listed"),
        ("in", list(range(1001)), "1,000 values"),
        ("in", ["x" * 501], "500 characters"),
        ("==", 1, "'not_in'"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_malformed_condition_is_refused_with_the_cause(op, value, complaint):
    with pytest.raises(ValidationError, match=complaint):
        Condition(feature="x", op=op, value=value)


@pytest.mark.parametrize("clauses", [[], [{"all": []}], EXAMPLE["any"] * 11])
def test_a_rule_is_neither_empty_nor_boundless(clauses):
    with pytest.raises(ValidationError):
        Rule.model_validate({"any": clauses})


FEATURES = st.sampled_from("abc")
LEVELS = st.sampled_from(["web", "App ", "é", 1, 2.0, "2", True, False, "yes"])
CONDITIONS = st.builds(
    Condition, feature=FEATURES, op=st.sampled_from(["<", "<=", ">", ">="]), value=st.sampled_from([-1, 0, 1, 1.5, 2])
) | st.builds(Condition, feature=FEATURES, op=st.sampled_from(["in", "not_in"]), value=st.lists(LEVELS, min_size=1))
RULES = st.lists(st.lists(CONDITIONS, min_size=1, max_size=3), min_size=1, max_size=3).map(lambda c: Rule.of(*c))
COLUMNS = [
    pl.Series([None, -1, 0, 1, 2, 3]),
    pl.Series([None, float("nan"), float("inf"), 1.0, 1.5, 2.0]),
    pl.Series([None, True, False, True, False, None]),
    pl.Series([None, "WEB", " app", "1.5", "Yes", "null"]),
    pl.Series(["É", "2.0", "", "0", "kiosk", None], dtype=pl.Categorical),
    pl.Series([None, [], ["web"], ["app", "web", "2"], ["kiosk", None], ["é", "1"]]),
    pl.Series([None] * 6),
]


@given(st.lists(RULES, max_size=5), st.tuples(*[st.sampled_from(COLUMNS)] * 3))
def test_the_matcher_and_the_frame_evaluator_agree_with_the_rule(rules, columns):
    frame = pl.DataFrame(dict(zip("abc", columns, strict=True)))
    named = {f"rule {place}": rule for place, rule in enumerate(rules)}
    matcher = Matcher(named)
    for row in [*frame.to_dicts(), {}]:
        assert matcher.matching(row) == [name for name, rule in named.items() if rule.matches(row)]
    for rule in rules:
        assert select(rule, frame).tolist() == [rule.matches(row) for row in frame.to_dicts()]


def test_selecting_names_a_missing_column():
    with pytest.raises(BadInput, match="length_of_stay"):
        select(Rule.model_validate(EXAMPLE), pl.DataFrame({"route": ["a"]}))


def test_what_servers_import_stays_light():
    modules = ["audiences.matcher", "audiences.sql", "audiences.jsonlogic", "segments.scorer", "segments.report"]
    code = "".join(f"import penchant_models.{module};" for module in modules) + "import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"polars", "numba", "sklearn"}.isdisjoint(loaded)


def test_a_small_threshold_is_written_out():
    rule = Rule.model_validate({"any": [{"all": [{"feature": "bounce", "op": "<", "value": 3e-05}]}]})
    assert rule.describe() == "bounce is under 0.00003"
