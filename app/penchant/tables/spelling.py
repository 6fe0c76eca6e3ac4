"""Ids, text and flags, however they were spelled. The words come from `penchant_models.values`."""

from collections.abc import Callable, Collection

import polars as pl

from penchant_models.frames import folded
from penchant_models.values import FLAG_WORDS, MISSING_NUMBER_WORDS, MISSING_WORDS

FLAG_PAIRS = [{"true", "false"}, {"yes", "no"}, {"y", "n"}, {"t", "f"}]
"""A column is taken for flags only within one pair: Y and F together are cabin classes."""

ROUNDED_ID = r"^\d(?:[.,]\d{1,5})?E\+(?:0[6-9]|[1-9]\d)$"
"""How a spreadsheet saves a long number, having lost its last digits."""


def by_distinct(values: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`convert(values)`, computed once for each distinct value."""
    distinct = values.drop_nulls().unique()
    if 2 * len(distinct) > len(values) or distinct.is_empty():
        return convert(values)
    converted = convert(distinct)
    return values.replace_strict(distinct, converted, default=None, return_dtype=converted.dtype)


def is_all_digits(text: pl.Series) -> bool:
    """Whether every filled cell is a bare integer. This is several times quicker than any pattern."""
    return all(part.cast(pl.Int64, strict=False).null_count() == part.null_count() for part in (text.head(20), text))


def is_missing_number(text: pl.Series, missing: Collection[str]) -> pl.Series:
    """Where a number, flag or date is expected, more words mean missing than in text."""
    return folded(text).is_in([*MISSING_NUMBER_WORDS, *missing]).fill_null(True)


def parse_text(text: pl.Series, missing: Collection[str]) -> pl.Series:
    """Without outer spaces, and null for a word that means missing."""
    if not text.str.contains(_untidy(missing)).any():
        return text
    return by_distinct(text, lambda values: _tidy(values, missing))


def parse_digit_ids(text: pl.Series, missing: Collection[str]) -> pl.Series | None:
    """The quick way, when every id is a whole number."""
    whole = text.str.strip_suffix(".0") if text.head(100).str.ends_with(".0").any() else text
    return whole if not missing and is_all_digits(whole) else None


def parse_ids(text: pl.Series, missing: Collection[str]) -> pl.Series:
    """As text, and 17850.0, 1e+05 and a spreadsheet's ="00123" are 17850, 100000 and 00123."""
    if (digits := parse_digit_ids(text, missing)) is not None:
        return digits
    if not text.str.contains(rf'{_untidy(missing)}|[.,]0+$|e\+\d+$|^="').any():
        return text
    return by_distinct(text, lambda values: _plain_ids(_tidy(values, missing)))


def parse_flags(text: pl.Series) -> pl.Series:
    words = FLAG_WORDS | {"1": True, "0": False}
    return by_distinct(
        text,
        lambda values: (
            folded(values).str.replace(r"[.,]0+$", "").replace_strict(words, default=None, return_dtype=pl.Boolean)
        ),
    )


def _untidy(missing: Collection[str]) -> str:
    words = "|".join(map(pl.escape_regex, sorted({*MISSING_WORDS, *missing})))
    return rf"^\s|\s$|[\u0300-\u036f\u1160-\u11ff\u3099\u309a]|^(?i:{words})$"


def _tidy(text: pl.Series, missing: Collection[str]) -> pl.Series:
    # Some programs save an accent apart from its letter. Browsers send the two as one.
    return (
        text.str.strip_chars()
        .str.normalize("NFC")
        .set(folded(text).is_in([*MISSING_WORDS, *missing]).fill_null(False), None)
    )


def _plain_ids(text: pl.Series) -> pl.Series:
    plain = text.str.replace(r'^(?:(-?\d+)(?:\.0+|,00?)|="(.*)")$', "${1}${2}")
    exponent = plain.str.contains(r"^\d(?:\.\d+)?e\+(?:0\d|1[0-4])$").fill_null(False)
    if not exponent.any():
        return plain
    return plain.cast(pl.Float64, strict=False).cast(pl.Int64, strict=False).cast(pl.String).zip_with(exponent, plain)
