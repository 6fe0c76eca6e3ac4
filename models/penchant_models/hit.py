"""What counts as a hit, when offers are asked for an item that was hidden from a cart."""

from collections.abc import Collection, Iterable

from penchant_models.offers import Offer
from penchant_models.values import fold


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
