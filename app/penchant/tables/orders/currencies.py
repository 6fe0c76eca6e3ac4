"""The currency that a symbol or a code stands for."""

from collections.abc import Collection

import polars as pl

from penchant.tables.values.text import by_distinct

_CODES = {
    "€": "EUR",
    "£": "GBP",
    "₹": "INR",
    "₩": "KRW",
    "₽": "RUB",
    "₺": "TRY",
    "₪": "ILS",
    "ZŁ": "PLN",
    "R$": "BRL",
    "US$": "USD",
    "A$": "AUD",
    "AU$": "AUD",
    "C$": "CAD",
    "CA$": "CAD",
    "NZ$": "NZD",
    "HK$": "HKD",
    "KR.": "KR",
    "￥": "¥",
}
_SHARED = {
    "$": ("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN"),
    "¥": ("JPY", "CNY"),
    "KR": ("SEK", "NOK", "DKK", "ISK"),
}
"""Symbols that several currencies use, the most usual first."""


def currency_of(text: str) -> str:
    """The ISO code, or the symbol if several currencies share it."""
    return _CODES.get(text.upper(), text.upper())


def currencies_of(texts: pl.Series) -> pl.Series:
    return by_distinct(texts, lambda some: some.str.to_uppercase().replace(_CODES))


def spellings_of(currency: str) -> list[str]:
    """The currency, and a shared symbol that may stand for it."""
    return [currency, *(symbol for symbol, codes in _SHARED.items() if currency in codes)]


def are_one(found: Collection[str]) -> bool:
    return len(found) < 2 or any(set(found) <= set(spellings_of(currency)) for currency in found)


def usual_code(currency: str) -> str:
    return _SHARED.get(currency, [currency])[0]


def is_code(currency: str) -> bool:
    return len(currency) == 3 and currency.isalpha()
