"""The name under which a column or a parameter is a feature, where its own begins like one of Penchant's facts."""

import re

from penchant.domain.decisions import FACT_PREFIXES
from penchant_models.values import fold


def name_to_send(name: str) -> str:
    """`cart.total` becomes `cart_total`. A name that is free stays as it is."""
    is_taken = ("." in name or "$" in name) and fold(name).startswith(FACT_PREFIXES)
    return re.sub(r"[.$]", "_", name) if is_taken else name
