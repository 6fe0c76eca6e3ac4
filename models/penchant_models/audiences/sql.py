"""A rule as a SQL query. Each column is read as `values` reads it, so it may be of any type and hold any text."""

from itertools import groupby
from typing import Literal, TypeAlias

from penchant_models.audiences.rule import Condition, Rule
from penchant_models.errors import BadInput
from penchant_models.values import MISSING_WORDS

Dialect: TypeAlias = Literal["postgres", "sqlite"]

_DECIMAL = "'^[+-]?(?:[0-9]+[.]?[0-9]*|[.][0-9]+)(?:e[+-]?[0-9]{1,3})?$'"


def to_sql(rule: Rule, table: str = "visitors", dialect: Dialect = "postgres") -> str:
    """Selects the matching rows of `table`, which may be `schema.table` and has a column named for each feature."""
    if not all(parts := table.split(".")):
        raise BadInput(f"{table!r} is not the name of a table.", "table")
    clauses = ("\n  AND\n".join(_commented(test, dialect) for test in clause.all) for clause in rule.any)
    return f"SELECT * FROM {'.'.join(map(_name, parts))} AS v\nWHERE (\n" + "\n) OR (\n".join(clauses) + "\n)"


def _commented(condition: Condition, dialect: Dialect) -> str:
    comment = "".join(character if character.isprintable() else " " for character in condition.describe())
    # Unless it is qualified, SQLite takes the name of a column that does not exist for a string.
    column = f"v.{_name(condition.feature)}"
    return f"  -- {comment}\n  {(_comparison if condition.is_comparison else _membership)(condition, column, dialect)}"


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
