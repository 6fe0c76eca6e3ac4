"""When a few words among numbers, such as "unknown" among ages, are missing values. Files and frames ask here."""

import re
from collections.abc import Collection, Iterable

import polars as pl

from penchant_models.values import MISSING_WORDS, as_quantity, fold

MAX_STRAY_WORDS = 10
MAX_STRAY_SHARE = 0.05
FEW_LEVELS = 10
CODE = r"^ *(?:0[0-9]{2,}|[0-9]{17,}) *$"
"""This matches digits that a number would not give back: a postcode, or an id too long for a float."""
_LETTERED_CODE = re.compile(r"[a-z]{1,3}-?\d{4,}|\d{4,}[a-z]{1,2}")


def are_strays(words: Collection[str], word_rows: int, number_rows: int, *, few_levels: bool) -> bool:
    """Holds for ages with a few '?' or many 'unknown', and not for 1, 2, 3, '4+' or for invoices 536365, C536379."""
    if len(words) > MAX_STRAY_WORDS or (few_levels and any(map(_is_grade, words))):
        return False
    if any(map(_LETTERED_CODE.fullmatch, words)):
        return False
    share = word_rows / (word_rows + number_rows)
    rare = share <= MAX_STRAY_SHARE or word_rows == 1 < number_rows
    return rare or (not few_levels and len(words) <= 3 and share < 0.5)


def without_strays(frame: pl.DataFrame, columns: Iterable[str], *, known: bool) -> tuple[pl.DataFrame, list[str]]:
    """Turns each of these columns into numbers if only stray words made it text, with a note for each.

    `known` says that a model already has them as numbers, however few different ones this frame holds.
    """
    notes = []
    for column in (frame[name] for name in columns if frame.schema[name] == pl.String):
        numbers = column.str.strip_chars().cast(pl.Float64, strict=False).fill_nan(None)
        if not numbers.count() or (not known and column.str.contains(CODE).any()):
            continue
        rest = column.filter(numbers.is_null()).drop_nulls()
        spelled = set(map(fold, rest.unique().head(1000))) - MISSING_WORDS
        words = set(filter(_is_word, spelled))
        word_rows = sum(fold(text) in words for text in rest) if len(words) <= MAX_STRAY_WORDS else len(rest)
        few_levels = not known and numbers.drop_nulls().n_unique() <= FEW_LEVELS
        if spelled and are_strays(words, word_rows, numbers.count(), few_levels=few_levels):
            frame = frame.with_columns(numbers)
            listed = ", ".join(map(repr, sorted(spelled)))
            notes.append(f"{column.name} is read as numbers, with {listed} as missing in {len(rest):,} of its rows.")
    return frame, notes


def _is_word(text: str) -> bool:
    try:
        as_quantity(text)
    except ValueError:
        return True
    return False


def _is_grade(word: str) -> bool:
    """A grade is a word such as 4+ or 10-20, unlike a spreadsheet's #DIV/0!."""
    return not word.startswith("#") and any(map(str.isdigit, word))
