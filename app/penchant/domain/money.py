"""Currencies, and sums of money."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from penchant_models.config import Strict


def _code(text: str) -> str:
    if not re.fullmatch("[A-Za-z]{3}", code := text.strip()):
        raise ValueError("a currency is a code of three letters, such as USD")
    return code.upper()


Currency = Annotated[str, AfterValidator(_code)]
"""A code of ISO 4217, such as USD."""
Rates = Annotated[dict[Currency, Annotated[float, Field(ge=1e-9, le=1e9)]], Field(max_length=200)]


def rounded(amount: float) -> float:
    """Money to a millionth, which removes what binary fractions add, and amounts too small for Postgres to square."""
    return round(amount, 6) + 0.0  # adding zero turns -0.0 into 0.0


class Currencies(Strict):
    """The currency in which an installation adds up its sales."""

    currency: Currency | None = None
    """The installation's own. An order that names no currency is in this one."""
    rates: Rates = Field(default_factory=dict)
    """What one unit of each other currency is worth in the installation's own."""

    def rate_of(self, currency: str | None) -> float | None:
        return 1.0 if currency is None or currency == self.currency else self.rates.get(currency)
