"""Numbers as people write them: 1,234.50, 1.234,50 €, $12, (12.00), 1 234, 15%."""

import polars as pl

from penchant.domain.reading import DecimalMark
from penchant.tables.spelling import by_distinct

_CURRENCY = r"(?:(?:US|[ACR]|AU|CA|NZ|HK)?\p{Sc}|USD|EUR|GBP|CHF|AUD|CAD|NZD|JPY|INR|SEK|NOK|DKK|PLN|kr\.?|zł)"
_GAP = r"[ \x{a0}\x{202f}\x{2009}'’]"


def parse_numbers(text: pl.Series, decimal: DecimalMark) -> pl.Series:
    """Finite Float64 values, and null for whatever is not a number under this decimal mark."""
    if decimal == "point":
        plain = finite(text.cast(pl.Float64, strict=False))
        if plain.null_count() == text.null_count():
            return plain
        rest = plain.is_null() & text.is_not_null()
        return plain.scatter(rest.arg_true(), by_distinct(text.filter(rest), lambda odd: _spelled(odd, decimal)))
    return by_distinct(text, lambda values: _spelled(values, decimal))


def finite(numbers: pl.Series) -> pl.Series:
    usable = numbers.is_finite().fill_null(True)
    return numbers if usable.all() else numbers.set(~usable, None)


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
