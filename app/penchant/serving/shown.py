"""An offer as the reply gives it."""

from penchant.domain.decisions import ShownOffer
from penchant.serving.catalogue import Listing
from penchant.serving.facts import Visitor
from penchant_models.offers import Offer
from penchant_models.values import fold


def shown_offer(source: str, offer: Offer, listing: Listing, visitor: Visitor) -> ShownOffer:
    shown: ShownOffer = {
        "item": listing.item or offer.item,
        "score": float(offer.score),
        "source": source,
        "because": _causes_to_show(offer, visitor),
    }
    if listing.name:
        shown["name"] = listing.name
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
