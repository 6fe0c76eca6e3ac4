"""A rule as a SQL query. Each column is read as `values` reads it, so it may be of any type and hold any text."""

from collections.abc import Mapping
from itertools import groupby
from typing import Literal, TypeAlias

from penchant_models.audiences.rule import Condition, Rule
from penchant_models.errors import BadInput
from penchant_models.values import MISSING_WORDS

Dialect: TypeAlias = Literal["postgres", "sqlite"]
Source: TypeAlias = str | tuple[str, str]
"""A column, or the two columns of dates between which a feature counts the days."""

_DECIMAL = "'^[+-]?(?:[0-9]+[.]?[0-9]*|[.][0-9]+)(?:e[+-]?[0-9]{1,3})?$'"
_DAY = "'^[1-9][0-9]{3}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12][0-9]|3[01])'"


def to_sql(
    rule: Rule, table: str = "visitors", dialect: Dialect = "postgres", sources: Mapping[str, Source] | None = None
) -> str:
    """Selects the matching rows of `table`, which may be `schema.table`.

    A feature is read from its place in `sources`, or else from the column of its own name.
    """
    if not all(parts := table.split(".")):
        raise BadInput(f"{table!r} is not the name of a table.", "table")
    places = {feature: (sources or {}).get(feature, feature) for feature in rule.features}
    clauses = ("\n  AND\n".join(_commented(t, places[t.feature], dialect) for t in clause.all) for clause in rule.any)
    return f"SELECT * FROM {'.'.join(map(_name, parts))} AS v\nWHERE (\n" + "\n) OR (\n".join(clauses) + "\n)"


def _value(source: Source, dialect: Dialect) -> str:
    if isinstance(source, str):
        return f"v.{_name(source)}"  # unless it is qualified, SQLite takes a column that does not exist for a string
    start, end = (_day(_folded(_value(column, dialect), dialect), dialect) for column in source)
    return f"({end}\n    - {start})"


def _day(text: str, dialect: Dialect) -> str:
    """The calendar day of a date, a time or ISO 8601 text; otherwise null."""
    if dialect == "postgres":
        return f"CAST(SUBSTRING({text} FROM {_DAY}) AS DATE)"
    # SQLite would take a bare number for a day too, which the hour makes impossible.
    return f"JULIANDAY(SUBSTR({text}, 1, 10) || ' 00:00')"


def _commented(condition: Condition, source: Source, dialect: Dialect) -> str:
    comment = "".join(character if character.isprintable() else " " for character in condition.describe())
    value = _value(source, dialect)
    if condition.is_comparison and not isinstance(source, str):  # a count of days is a number already
        test = f"{value} {condition.op} {condition.value!r}"
    else:
        test = (_comparison if condition.is_comparison else _membership)(condition, value, dialect)
    return f"  -- {comment}\n  {test}"


def _comparison(condition: Condition, column: str, dialect: Dialect) -> str:
    text = _folded(column, dialect)
    if dialect == "postgres":
        number = f"CAST(SUBSTRING({text} FROM {_DECIMAL}) AS NUMERIC)"
    else:
        # Text equals its own cast only if all of it spells a number.
        parsed = f"CAST({text} AS REAL)"
        number = f"CASE WHEN TYPEOF({column}) = 'real' THEN {column} WHEN {parsed} = {text} THEN {parsed} END"
    test = f"{number} {condition.op} {condition.value!r}"
    return f"({test}\n    OR {text} IN {_list(words, dialect)})" if (words := condition.flag_words) else test


def _membership(condition: Condition, column: str, dialect: Dialect) -> str:
    text = _folded(column, dialect)
    # LOWER knows only ASCII in SQLite, and in a Postgres database with the C locale.
    written = "".join(map(str, condition.listed))
    for capital in sorted({c for c in written + written.upper() if not c.isascii() and c != c.lower()}):
        text = f"REPLACE({text}, '{capital}', '{capital.lower()}')"
    negated = condition.op == "not_in"
    levels = _list(sorted(condition.levels) + (sorted(MISSING_WORDS) if negated else []), dialect)
    if not condition.whole_levels:
        return f"{text} {'NOT IN' if negated else 'IN'} {levels}"
    pointed = _list([f"{level}." for level in condition.whole_levels], dialect)
    test = f"({text} IN {levels}\n    OR {text} LIKE '%0' AND RTRIM({text}, '0') IN {pointed})"
    return f"NOT {test}" if negated else test


def _folded(column: str, dialect: Dialect) -> str:
    if dialect == "postgres":
        return rf"LOWER(BTRIM(REPLACE(CAST({column} AS TEXT), CHR(160), ' '), E' \t\r\n'))"
    return f"LOWER(TRIM(REPLACE({column}, CHAR(160), ' '), CHAR(32, 9, 13, 10)))"


def _name(name: str) -> str:
    if not name.isprintable():
        raise BadInput(f"{name!r} holds an unprintable character, so it cannot be a name in the query.")
    return '"' + name.replace('"', '""') + '"'


def _list(texts: list[str], dialect: Dialect) -> str:
    return f"({', '.join(_string(text, dialect) for text in texts)})"


def _string(text: str, dialect: Dialect) -> str:
    """Unprintable characters go by number, and so does the backslash, which some servers take for an escape."""
    function = "CHR" if dialect == "postgres" else "CHAR"
    parts = []
    for is_plain, run in groupby(text, lambda character: character.isprintable() and character != "\\"):
        piece = "".join(run)
        parts += ["'" + piece.replace("'", "''") + "'"] if is_plain else [f"{function}({ord(c)})" for c in piece]
    return " || ".join(parts) or "''"
