"""Telling postage, fees and book-keeping lines from products, by name.

The whole name must read as a charge. A word such as "carriage" or "fee" within it is not enough: a baby carriage is a
product, and a bag fee may be the very thing to sell.
"""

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


def is_fee(names: pl.Expr) -> pl.Expr:
    """Case and punctuation do not matter. False where there is no name."""
    pattern = "|".join(_NAMES).replace(" ", "[ _&/-]+")
    return names.str.to_lowercase().str.contains(f"^({pattern})$").fill_null(False)
