"""An offer as the reply gives it."""

from collections.abc import Mapping
from typing import NamedTuple

from penchant.domain.decisions import ShownOffer
from penchant.serving.catalogue import Catalogue, Listing
from penchant.serving.facts import Visitor
from penchant_models.offers import Offer
from penchant_models.values import fold


class Names(NamedTuple):
    """What shoppers know items as: by the catalogue, or else by the orders that the live models learned from."""

    catalogue: Catalogue
    in_orders: Mapping[str, str]

    def of_causes(self, causes: list[str]) -> list[str]:
        """A cause that is a feature's value, or an item that is hidden or has no name, is left out."""
        names = []
        for item in map(fold, causes):
            listing = self.catalogue.listing(item)
            if (name := listing.name or self.in_orders.get(item)) and not listing.hidden and name not in names:
                names.append(name)
        return names


def shown_offer(source: str, offer: Offer, listing: Listing, visitor: Visitor, names: Names) -> ShownOffer:
    because = _causes_to_show(offer, visitor)
    shown: ShownOffer = {
        "item": listing.item or offer.item,
        "score": float(offer.score),
        "source": source,
        "because": because,
    }
    if because and (named := names.of_causes(because)):
        shown["because_names"] = named
    if name := listing.name or (names.in_orders and names.in_orders.get(fold(offer.item))):
        shown["name"] = name
    if listing.category:
        shown["category"] = listing.category
    if listing.price is not None:
        shown["price"] = listing.price
    if listing.url:
        shown["url"] = listing.url
    if listing.image:
        shown["image"] = listing.image
    return shown


def _causes_to_show(offer: Offer, visitor: Visitor) -> list[str]:
    """A browser is told only the causes that lie in its own session."""
    if visitor.trusted or visitor.profile is None:
        return list(offer.because)
    own = {*visitor.session.cart, *visitor.session.views, *visitor.session.features}
    return [cause for cause in offer.because if fold(cause) in own or fold(cause.partition("=")[0]) in own]
