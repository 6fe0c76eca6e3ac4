"""Telling postage, fees and book-keeping lines from products, by name.

The whole name must read as a charge. A word such as "carriage" or "fee" within it is not enough: a baby carriage is a
product, and a bag fee may be the very thing to sell.
"""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

_SPEEDS = (
    "standard|express|economy|priority|expedited|tracked|ground|air|freight|courier|home|local|domestic|international"
    "|overseas|free|flat|rate|next|same|day|overnight|first|second|1st|2nd|class|uk|eu|us"
)
_SERVICES = (
    "bank|card|credit card|payment|transaction|processing|service|admin|handling|packing|packaging|cod"
    "|amazon|ebay|paypal"
)
_CHARGE = "(fee|charge|surcharge|cost)s?"
_NAMES = (
    f"([a-z]+ )?postage( (and )?(packing|packaging|handling))?( {_CHARGE})?",
    f"(({_SPEEDS}) )*(shipping|delivery|carriage|freight)( (and )?(handling|packing))?( {_CHARGE})?",
    f"({_SERVICES}) {_CHARGE}",
    "fees?|surcharge|handling|discount|(sales )?tax|vat|rounding|manual",
)
_PATTERN = "^(" + "|".join(_NAMES).replace(" ", "[ _&/-]+") + ")$"


def is_fee(names: "pl.Expr") -> "pl.Expr":
    """Case and punctuation do not matter. False where there is no name."""
    return names.str.to_lowercase().str.contains(_PATTERN).fill_null(False)


def reads_as_fee(*names: str) -> bool:
    """Whether `is_fee` holds for any of one item's names."""
    return any(re.match(_PATTERN, name.lower()) for name in names)
