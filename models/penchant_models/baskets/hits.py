"""What counts as a hit in the held-out check, and the shares that the check reports."""

import math
from collections.abc import Collection, Iterable
from typing import Self

from penchant_models.estimates import Estimate
from penchant_models.offers import Offer
from penchant_models.values import fold

Z_95 = 1.959963984540054


class Share(Estimate):
    """`count` out of `total`, with Wilson's 95% interval."""

    count: int
    total: int

    @classmethod
    def counted(cls, count: int, total: int) -> Self:
        value, widened = count / total, total + Z_95**2
        centre = (count + Z_95**2 / 2) / widened
        margin = Z_95 * math.sqrt(count * (1 - value) + Z_95**2 / 4) / widened
        return cls(value=value, low=max(centre - margin, 0), high=min(centre + margin, 1), count=count, total=total)


def is_hit(offers: Iterable[Offer], cart: Collection[str], hidden: str, top: int = 10) -> bool:
    """Whether `hidden` is among the first `top` distinct offers that are not in the cart. Ids are folded."""
    shown: set[str] = set()
    for offer in offers:
        item = fold(offer.item)
        if item not in cart:
            shown.add(item)
        if item == hidden or len(shown) == top:
            break
    return hidden in shown
