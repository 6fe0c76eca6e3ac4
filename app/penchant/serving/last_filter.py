"""The one last filter, through which every offer goes, whatever its source."""

from collections.abc import Iterable
from itertools import chain

from penchant.domain.decisions import DecisionRequest
from penchant.domain.placements import OfferRules
from penchant.serving.caps import used_up
from penchant.serving.catalogue import Catalogue, Listing
from penchant.serving.facts import Visitor
from penchant.serving.profiles import TRAINED
from penchant.serving.ranges import Range
from penchant_models.offers import Sieve
from penchant_models.values import fold

SECONDS_PER_DAY = 86_400
_REPEAT = "already offered"


class LastFilter:
    """Is asked about one list's candidates, best first. `turned_away` says why each that it refused is not offered."""

    def __init__(self, catalogue: Catalogue, rules: OfferRules, request: DecisionRequest, visitor: Visitor) -> None:
        self._catalogue, self._range = catalogue, Range.of(rules)
        self._barred = _barred_items(rules, visitor, request.viewing, request.exclude)
        self.turned_away: dict[str, str] = {}

    def sieve(self) -> Sieve | None:
        """Lets sources skip in bulk what the filter would turn away one by one."""
        return self._range.sieve(self._catalogue) if self._range else None

    def admit(self, offered: str, *, pinned: bool = False) -> Listing | None:
        """Counts an item as on the list and gives its listing, or else gives None.

        A marketer who pins an item has overruled their own category and price rules.
        """
        item = fold(offered)
        listing = self._catalogue.listing(item)
        reason = self._barred.get(item) or _unavailable(listing)
        if not reason and self._range and not pinned:
            reason = self._range.objection(listing)
        if not reason:
            self._barred[item] = _REPEAT
            return listing
        if reason != _REPEAT:
            self.turned_away[offered] = reason
        return None


def _barred_items(rules: OfferRules, visitor: Visitor, viewing: str | None, exclude: Iterable[str]) -> dict[str, str]:
    barred = dict.fromkeys(visitor.session.cart, "in the cart")
    if exclude:
        barred |= dict.fromkeys(map(fold, exclude), "excluded by the request")
    if viewing:
        barred[fold(viewing)] = "on the page"
    if rules.no_repeat_days:
        start = visitor.now - rules.no_repeat_days * SECONDS_PER_DAY
        bought = chain(visitor.purchases, visitor.profile.earlier(TRAINED) if visitor.profile else ())
        barred |= {item: "bought of late" for at, item in bought if at > start}
    if rules.cap:
        barred |= dict.fromkeys(used_up(visitor.offered, rules.cap, visitor.now), "offered too often")
    return barred


def _unavailable(listing: Listing) -> str | None:
    if listing.hidden:
        return "hidden"
    return "out of stock" if listing.stock is not None and listing.stock <= 0 else None
