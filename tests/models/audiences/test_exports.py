"""Every export selects the same visitors as `Rule.matches`, in the real database or engine that it is written for."""

import random
import sqlite3

import psycopg
import pytest
from json_logic import jsonLogic

from penchant_models.audiences.jsonlogic import to_jsonlogic
from penchant_models.audiences.profile_script import to_profile_script
from penchant_models.audiences.rule import Condition, Rule
from penchant_models.audiences.sql import to_sql
from penchant_models.audiences.steps import to_steps
from penchant_models.errors import BadInput
from tests.node import run_node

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


def test_a_script_that_target_would_disable_is_refused():
    with pytest.raises(BadInput, match="disables"):
        to_profile_script(rule([("route", "in", [f"route{number}" for number in range(300)])]))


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
