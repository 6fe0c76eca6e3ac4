"""Numbers as people write them: 1,234.50, 1.234,50 €, $12, (12.00), 1 234, 15%."""

import math

import polars as pl

from penchant.domain.reading import DecimalMark
from penchant.tables.values.text import completed, unparsed

_CURRENCY = r"(?:(?:US|[ACR]|AU|CA|NZ|HK)?\p{Sc}|USD|EUR|GBP|CHF|AUD|CAD|NZD|JPY|INR|SEK|NOK|DKK|PLN|kr\.?|zł)"
_GAP = r"[ \x{a0}\x{202f}\x{2009}'’]"


def plain_numbers(text: pl.Series) -> pl.Series:
    """The quick way, for numbers as programs write them, and null for the rest. Int64 if they are all integers."""
    first = text.head(100)
    numbers = first.cast(pl.Float64, strict=False).count()
    if first.count() and not numbers:
        return pl.Series(dtype=pl.Int64).clear(len(text))
    if numbers == first.cast(pl.Int64, strict=False).count():
        whole = text.cast(pl.Int64, strict=False)
        if not len(rest := unparsed(text, whole)) or not finite(rest.cast(pl.Float64, strict=False)).count():
            return whole
    return finite(text.cast(pl.Float64, strict=False))


def parse_numbers(text: pl.Series, decimal: DecimalMark) -> pl.Series:
    """Finite Float64 values, and null for whatever is not a number under this decimal mark."""
    if not has_digits(text):
        return pl.Series(dtype=pl.Float64).clear(len(text))
    if decimal == "comma":
        return _spelled(text, decimal)
    return completed(text, finite(text.cast(pl.Float64, strict=False)), lambda odd: _spelled(odd, decimal))


def currency_signs(text: pl.Series) -> pl.Series:
    """The symbol or code that is written beside each number, if any."""
    return text.str.extract(f"({_CURRENCY})")


def all_whole(numbers: pl.Series) -> bool:
    """Whether these floats are integers, and small enough for none to have been rounded."""
    return ((numbers.floor() == numbers) & (numbers.abs() < 2**53)).all()


def has_digits(text: pl.Series) -> bool:
    return text.str.contains("[0-9０-９]").any()


def finite(numbers: pl.Series) -> pl.Series:
    if math.isfinite(numbers.sum()):
        return numbers
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def _spelled(text: pl.Series, decimal: DecimalMark) -> pl.Series:
    mark, group = (r"\.", ",") if decimal == "point" else (",", r"\.")
    # Thousands are grouped in threes, or in India in twos before the last three.
    threes = rf"[1-9][0-9]{{0,2}}(?:(?:{group}|{_GAP})[0-9]{{3}})+"
    twos = rf"[1-9][0-9]?(?:{group}[0-9]{{2}})+{group}[0-9]{{3}}"
    whole = f"(?:[0-9]+|{threes}|{twos})"
    number = rf"^[-+]?(?:{whole}(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:[eE][-+]?[0-9]+)?$"
    bare = (
        pl.first()
        .str.strip_chars()
        .str.replace_many(list("−–－０１２３４５６７８９．，"), list("---0123456789.,"))
        .str.replace(rf"^([-+(]?)\s*{_CURRENCY}\s*|\s*(?:{_CURRENCY}|%)(\)?)$", "${1}${2}")
        .str.replace(r"^\(([^-]+)\)$|^([^-]+)-$", "-${1}${2}")
    )
    digits = pl.first().str.replace_all(f"{group}|{_GAP}", "").str.replace(",", ".", literal=True)
    digits += pl.when("percent").then(pl.lit("e-2")).otherwise(pl.lit(""))  # Exact, where dividing is not.
    value = pl.when(pl.first().str.contains(number)).then(digits.cast(pl.Float64, strict=False))
    numbers = text.to_frame("text").select(bare, percent=pl.first().str.contains("%", literal=True)).select(value)
    return finite(numbers.to_series())
