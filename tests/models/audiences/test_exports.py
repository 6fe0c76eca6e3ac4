"""Every export selects the same visitors as `Rule.matches`, in the real database or engine that it is written for."""

import random
import sqlite3

import psycopg
import pytest
from json_logic import jsonLogic

from penchant_models.audiences.config import SearchConfig
from penchant_models.audiences.jsonlogic import to_jsonlogic
from penchant_models.audiences.kernels import MAX_LISTED
from penchant_models.audiences.profile_script import instructions, script_name, to_profile_script
from penchant_models.audiences.rule import Condition, Rule
from penchant_models.audiences.sql import to_sql
from penchant_models.audiences.steps import to_steps
from penchant_models.errors import BadInput
from tests.node import run_node, run_rhino

AWKWARD_NAME = 'it\'s "odd" %s </script>'
AWKWARD_TEXTS = ["O'Hare'); --", 'a"b\\', "/.*|x/", "two\nlines", "Réunion", "İzmir", "東京 🛫", "__proto__", "a\xa0b"]
NOT_DECIMAL = ["1,5", "12abc", "2024-01-05", "1e1", "0x10", "1.2.3"]


def rule(*clauses):
    return Rule.of(*([Condition(feature=f, op=op, value=value) for f, op, value in clause] for clause in clauses))


RULES = [
    rule(
        [("length_of_stay", ">", 19), ("route", "in", ["COKSYD", "COKMEL", "AKLKUL", "PENTPE"])],
        [("num_passengers", ">=", 2), ("purchase_lead", "<", 30), ("booking_origin", "not_in", ["Australia", "China"])],
        [("flight_duration", "<=", 5.62), ("wants_extra_baggage", "in", [True]), ("flight_day", "in", ["Sat"])],
    ),
    rule([("purchase_lead", "<=", 20)]),
    rule([("flight_duration", ">=", 8.83)]),
    rule([("flight_hour", ">", 0), ("flight_hour", "<", 7)]),
    rule([("wants_extra_baggage", ">=", 1)]),
    rule([("wants_extra_baggage", "not_in", [False])]),
    rule([("num_passengers", "in", [1, "3"])]),
    rule([("flight_hour", "not_in", [0, 10, 12.0])]),
    rule([("sales_channel", "not_in", [" internet"])]),
    rule([(AWKWARD_NAME, "in", AWKWARD_TEXTS)]),
    rule([(AWKWARD_NAME, "not_in", AWKWARD_TEXTS[::2])]),
]
FEATURES = list(dict.fromkeys(feature for one in RULES for feature in one.features))


def respelled(value, draw):
    if draw.random() < 0.5:
        return value
    if draw.random() < 0.3:
        return draw.choice([None, "", " ", "NULL", "n/a", "#N/A", "NA", "-", "\\N", "abc", True, False, "Yes", "n", 7])
    if isinstance(value, str):
        return draw.choice([value.upper(), value.lower(), f" {value}", f"{value}   ", value[:-1], value + "x"])
    return draw.choice([str(value), float(value), f"{value:.2f}", f" {value} ", -value - 1, f"+{value}"])


@pytest.fixture(scope="module")
def clean(airline):
    rows = airline.sample(3000, seed=0).to_dicts()
    texts = [*AWKWARD_TEXTS, "plain", "x"]
    return [row | {AWKWARD_NAME: texts[place % len(texts)]} for place, row in enumerate(rows)]


@pytest.fixture(scope="module")
def odd(clean):
    draw = random.Random(0)
    return [{name: respelled(row[name], draw) for name in FEATURES if draw.random() < 0.97} for row in clean]


@pytest.fixture(scope="module")
def odder(odd):
    """Also text that only begins like a number, which Adobe's SDKs cannot be kept from reading their own way."""
    return [*odd, *(dict.fromkeys(FEATURES, text) for text in [*NOT_DECIMAL, "\t5\r\n", "\xa0sat", "1.0000", "1."])]


def assert_same(answers, visitors):
    """`answers` holds, for each visitor, the places of the rules that selected them."""
    expected = [[place for place, one in enumerate(RULES) if one.matches(visitor)] for visitor in visitors]
    assert all(50 < sum(place in row for row in expected) < len(visitors) - 50 for place in range(len(RULES)))
    wrong = [case for case in zip(answers, expected, visitors, strict=True) if case[0] != case[1]]
    assert wrong[:1] == []


def selected_by_sql(connection, dialect, visitors, types):
    names = ['"' + name.replace('"', '""') + '"' for name in FEATURES]
    connection.execute(f"""CREATE TABLE "my visits" (id integer, {", ".join(map("{} {}".format, names, types))})""")
    rows = [(place, *map(visitor.get, FEATURES)) for place, visitor in enumerate(visitors)]
    marks = ", ".join(["?" if dialect == "sqlite" else "%s"] * len(rows[0]))
    connection.cursor().executemany(f'INSERT INTO "my visits" VALUES ({marks})', rows)
    selected = [{row[0] for row in connection.execute(to_sql(one, "my visits", dialect))} for one in RULES]
    return [[place for place, ids in enumerate(selected) if row in ids] for row in range(len(visitors))]


def as_text(visitors):
    return [{name: str(value) for name, value in visitor.items() if value is not None} for visitor in visitors]


@pytest.mark.parametrize("column_type", ["", "text"])
def test_sql_on_sqlite(odder, column_type):
    # SQLite has no flags: it stores them as 1 and 0.
    stored = [{name: int(v) if isinstance(v, bool) else v for name, v in row.items()} for row in odder]
    connection = sqlite3.connect(":memory:")
    assert_same(selected_by_sql(connection, "sqlite", stored, [column_type] * len(FEATURES)), stored)
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        connection.execute(to_sql(rule([("absent", "not_in", ["a"])]), "my visits", "sqlite"))
    connection.close()


def test_sql_on_postgres_text_columns(odder, postgres):
    with psycopg.connect(postgres.new_database(), options="-c standard_conforming_strings=off") as connection:
        assert_same(selected_by_sql(connection, "postgres", as_text(odder), ["text"] * len(FEATURES)), as_text(odder))


def test_sql_on_postgres_typed_columns(clean, postgres):
    types = {"length_of_stay": "int", "num_passengers": "numeric(9, 4)", "purchase_lead": "bigint"}
    types |= {"flight_duration": "real", "flight_hour": "float8", "wants_extra_baggage": "bool", "route": "char(10)"}
    visitors = [row | {"wants_extra_baggage": bool(row["wants_extra_baggage"])} for row in clean]
    visitors += [dict.fromkeys(FEATURES), {"flight_duration": float("nan"), "flight_hour": 1e-7}]
    with psycopg.connect(postgres.new_database()) as connection:
        answers = selected_by_sql(connection, "postgres", visitors, [types.get(name, "text") for name in FEATURES])
    assert_same(answers, visitors)


def test_jsonlogic_in_adobes_node_sdk(odd):
    assert_same(run_node("on_device.js", {"conditions": list(map(to_jsonlogic, RULES)), "visitors": odd}), odd)


def test_jsonlogic_in_the_evaluator_of_adobes_python_sdk(odd):
    conditions, answers = list(map(to_jsonlogic, RULES)), []
    for visitor in odd:
        mbox = visitor | {f"{name}_lc": value.lower() for name, value in visitor.items() if isinstance(value, str)}
        answers.append([place for place, logic in enumerate(conditions) if jsonLogic(logic, {"mbox": mbox})])
    assert_same(answers, odd)


def test_profile_scripts_in_node(odder):
    scripts = list(map(to_profile_script, RULES))
    assert all(script.isascii() and "</" not in script for script in scripts)
    assert_same(run_node("profile_scripts.js", {"scripts": scripts, "visitors": odder}), odder)


def largest_found(op, values):
    """As many clauses and conditions as the search may give, each on a feature of its own."""
    most = SearchConfig()
    features = [[f"f{i}{j}" for j in range(most.max_conditions)] for i in range(most.max_clauses)]
    return rule(*([(feature, op, values) for feature in clause] for clause in features))


def test_profile_scripts_in_rhino_agree_and_keep_to_targets_instructions(odder):
    spaced = [f"new town {number}" for number in range(MAX_LISTED)]
    lists = [spaced, [*spaced[1:], 2], [True], list(range(MAX_LISTED))]
    largest = [largest_found(op, values) for op in ("in", "not_in") for values in lists]
    largest += [largest_found(">", 2.5), largest_found("<", 100_000)]
    # The dearest visitor passes all but the last condition of each clause, so that nothing is skipped.
    values = ["0", "2.0", "3", "9", " Yes", "other", "NEW TOWN 1", "0x1"]
    dear = [{f"f{i}{j}": b if j == 2 else a for i in range(3) for j in range(3)} for a in values for b in values]
    rules, visitors = [*RULES, *largest], [*as_text(odder[-150:]), *dear]
    scripts = list(map(to_profile_script, rules))
    assert not any(".test(" in script or "RegExp" in script for script in scripts)
    for one, runs in zip(rules, run_rhino("rhino_scripts.js", {"scripts": scripts, "visitors": visitors}), strict=True):
        assert [answer == "true" for answer, _ in runs] == list(map(one.matches, visitors))
        assert 0.85 * instructions(one) < max(count for _, count in runs) <= instructions(one) <= 2000


def test_a_script_that_target_would_disable_is_refused():
    assert len(to_profile_script(rule([("route", "in", [f"route{number}" for number in range(300)])]))) > 2000
    with pytest.raises(BadInput, match="instructions, and Target disables"):
        to_profile_script(rule([(f"f{number}", ">", 1) for number in range(15)]))


def test_a_scripts_name_is_at_most_50_characters_and_its_own():
    names = [script_name(audience) for audience in ("a" * 60, "a" * 61, "東京", "大阪", "a" * 41)]
    assert (len(set(names)), max(map(len, names))) == (5, 50)


@pytest.mark.parametrize("dialect", ["sqlite", "postgres"])
def test_sql_counts_the_days_between_two_columns(postgres, dialect):
    ends = [
        "2027-03-01",
        " 2027-03-01T23:59:00+09:00",
        "2027-02-28 23:00:00",
        "",
        "soon",
        "2470000",
        "0000-00-00",
        None,
    ]
    with sqlite3.connect(":memory:") if dialect == "sqlite" else psycopg.connect(postgres.new_database()) as connection:
        connection.execute("CREATE TABLE visitors (id integer, leaves date, returns text)")
        insert = "INSERT INTO visitors VALUES (%s, '2027-02-22', %s)".replace(
            "%s", "?" if dialect == "sqlite" else "%s"
        )
        connection.cursor().executemany(insert, list(enumerate(ends)))
        for test, expected in [((">=", 7), [0, 1]), (("<", 7), [2]), (("in", [6]), [2])]:
            query = to_sql(rule([("nights", *test)]), "visitors", dialect, {"nights": ("leaves", "returns")})
            assert [row[0] for row in connection.execute(query)] == expected


def test_steps_give_every_condition_and_guard_against_missing_values():
    steps = to_steps(rule([("stay", "<", 5), ("route", "in", ["A", "B"])], [("day", "not_in", ["x\ny"])]), "Top 10")
    assert [line.strip("- ") for line in steps.splitlines() if line.startswith(" ")] == [
        '"stay" has a value',
        '"stay" is less than 5',
        '"route" equals any of "A", "B"',
        '"day" has a value',
        '"day" does not equal "x\\ny"',
    ]
    assert "3. Add another group, joined to the last by OR" in steps
    assert "user.penchant_top_10" in steps
