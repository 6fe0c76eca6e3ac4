"""Finds the column names among the first rows of a file or sheet, below any titles."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_high

from penchant.domain.reading import ReadOptions
from penchant.tables.limits import MAX_COLUMNS
from penchant.tables.source import Notes, shorten
from penchant_models.errors import BadInput, Option
from penchant_models.values import MISSING_NUMBER_WORDS, fold

SAMPLE_ROWS = 200

Row = Sequence[str]

_FIGURE = re.compile(r"[-+−(]?[$€£¥]? ?[-.,]?\d[\d.,:/ \xa0'TZ+-]*(e[-+]?\d+|[ap]m|[%$€£)])?", re.IGNORECASE)
_SELECTOR = re.compile(r"^(?:\*|\^+(.*)\$)$")
"""Names that Polars would take for patterns."""
_UNIT = re.compile(
    r"[(\[](?!null|none|blank|not set|n/a)\D{1,12}[)\]]|[$€£¥%]|USD|EUR|GBP|kg|km|pcs|units|days|hours|min"
)


@dataclass(frozen=True)
class Header:
    names: list[str]
    rows: int
    """How many rows stand above the data."""
    written: Row = ()
    """The header's cells as the file has them, by which its repeats are known."""


def find_header(sample: Sequence[Row], name: str, options: ReadOptions, notes: Notes) -> Header:
    rows = [_trimmed(row) for row in sample]
    if not any(rows):
        raise BadInput(f"{name} is empty.")
    check_width(max(map(len, rows)), name)
    at = options.header_row - 1 if options.header_row else _first_table_row(rows)
    if at >= len(rows) or not rows[at]:
        raise BadInput(f"Line {at + 1} of {name} is empty, so it cannot be the header.", "header_row")
    if title := next(filter(any, rows[:at]), None):
        notes.add(f"Skipped what stands above the table in {name}, from {shorten(' '.join(title).strip())!r} on.")
    first, body = rows[at], [row for row in rows[at + 1 :] if row]
    if options.columns:
        return _given_header(first, body, at, name, options, notes)
    if not options.header_row and _is_data(first, body):
        raise BadInput(
            f"{name} seems to have no header: it starts with {shorten(', '.join(first))!r}. Name its {len(first)} "
            f"columns with {Option('columns', 'a,b,c')}, or pass {Option('header_row', at + 1)} if those are "
            "the names.",
            "columns",
        )
    width = max([len(first), *(len(row) for row in body if len(row) <= len(sample[at]))])
    names = distinct_names([*first, *[""] * (width - len(first))], name, notes)
    if len(body) > 1 and _is_units(rows[at + 1]):
        at += 1
        notes.add(
            f"Skipped the row of units below the header of {name}: {shorten(' '.join(filter(None, rows[at])))!r}."
        )
    return Header(names, at + 1, first)


def check_width(columns: int, name: str) -> None:
    if columns > MAX_COLUMNS:
        raise BadInput(f"{name} has {columns:,} columns. The limit is {MAX_COLUMNS:,}.")


def distinct_names(written: Row, name: str, notes: Notes) -> list[str]:
    """Names without outer spaces. A blank one becomes column_3, and a second `price` becomes price_2."""
    check_width(len(written), name)
    tidy = [_SELECTOR.sub(r"\1", " ".join(cell.split())) for cell in written]
    reserved = set(map(fold, tidy))
    names: dict[str, str] = {}
    for position, cell in enumerate(tidy, 1):
        chosen, copy = cell or f"column_{position}", 1
        while fold(chosen) in names or (chosen != cell and fold(chosen) in reserved):
            copy = position if copy > 9 and copy < position else copy + 1
            chosen = f"{cell or 'column'}_{copy}"
        if chosen != cell:
            problem = f"repeats the name {cell!r}" if cell else "has no name"
            notes.add(f"Column {position} of {name} {problem}, so it is called {chosen}.")
        names[fold(chosen)] = chosen
    return list(names.values())


def _given_header(first: Row, body: list[Row], at: int, name: str, options: ReadOptions, notes: Notes) -> Header:
    names = distinct_names((options.columns or "").split(","), name, notes)
    width = median_high(map(len, [first, *body]))
    if not width <= len(names) <= max(map(len, [first, *body])):
        raise BadInput(f"{Option('columns')} gives {len(names)} names, but {name} has {width} columns.", "columns")
    same = list(map(fold, first)) == list(map(fold, names))
    if options.header_row or same or (not _has_figures(first) and _figure_columns(body, len(first))):
        notes.add(f"{Option('columns')} replaces the header of {name}: {shorten(', '.join(first))}.")
        return Header(names, at + 1, first)
    return Header(names, at)


def _trimmed(row: Row) -> Row:
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _has_figures(row: Row) -> bool:
    return any(map(_FIGURE.fullmatch, row))


def _first_table_row(rows: list[Row]) -> int:
    filled = [at for at, row in enumerate(rows) if row]
    usual = median_high(_filled(rows[at]) for at in filled)
    return next((at for at in filled if not _is_title(rows[at], rows[at + 1 : at + 30], usual)), filled[0])


def _is_title(row: Row, below: list[Row], usual: int) -> bool:
    """A title has fewer cells than the table, and a fuller row of names follows it."""
    if row[0].startswith("#") and len(row[0]) > 1 and below and below[0][:1] and len(row) != len(below[0]):
        return True
    if below and not below[0] and _starts_table([other for other in below if other]):
        return True
    fuller = [other for other in below if _filled(other) > _filled(row)]
    if not fuller or _filled(row) >= max(usual, _filled(fuller[0])):
        return False
    if _filled(row) == 1 and row[0]:
        return True
    names_follow = not _has_figures(fuller[0])
    set_apart = not all(below[: below.index(fuller[0])])
    sparse = 2 * _filled(row) < usual or _has_figures(row)
    return names_follow and (set_apart or sparse or bool(_figure_columns(fuller[1:], len(fuller[0]))))


def _starts_table(rows: list[Row]) -> bool:
    """Whether the first of `rows` is a full row of words above figures."""
    named = bool(rows) and all(rows[0]) and not _has_figures(rows[0])
    return named and any(
        fold(rows[0][at]) not in MISSING_NUMBER_WORDS for at in _figure_columns(rows[1:], len(rows[0]))
    )


def _is_units(row: Row) -> bool:
    cells = [cell for cell in row if cell not in ("", "-")]
    return bool(cells) and all(map(_UNIT.fullmatch, cells))


def _figure_columns(body: list[Row], width: int) -> list[int]:
    """The columns that hold nothing but numbers or dates."""
    columns = ([row[at] for row in body[:20] if at < len(row) and row[at]] for at in range(width))
    return [at for at, cells in enumerate(columns) if cells and all(map(_FIGURE.fullmatch, cells))]


def _is_data(first: Row, body: list[Row]) -> bool:
    """Whether `first` has a figure wherever the rows below have one. Item numbers above a 0/1 matrix are names."""
    columns = [at for at in _figure_columns(body or [first], len(first)) if first[at]]
    if not columns or not all(_FIGURE.fullmatch(first[at]) for at in columns):
        return False
    below = {row[at] for row in body for at in columns if at < len(row)}
    return not (body and below <= {"", "0", "1"} and not {first[at] for at in columns} <= {"0", "1"})
