"""What counts as a hit in the held-out check, and the shares that the check reports."""

from collections.abc import Collection, Iterable
from typing import Self

from penchant_models.estimates import Estimate
from penchant_models.offers import Offer
from penchant_models.values import fold


class Share(Estimate):
    """`count` out of `total`, with Wilson's 95% interval."""

    count: int
    total: int

    @classmethod
    def counted(cls, count: int, total: int) -> Self:
        return cls.of_share(count / total, total, count=count, total=total)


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
