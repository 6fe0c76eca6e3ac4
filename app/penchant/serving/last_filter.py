"""The one last filter, through which every offer goes, whatever its source."""

from collections.abc import Iterable, Mapping
from itertools import chain
from math import inf

from penchant.domain.decisions import DecisionRequest
from penchant.domain.placements import OfferRules
from penchant.serving import filters
from penchant.serving.caps import used_up
from penchant.serving.catalogue import Catalogue, Listing
from penchant.serving.facts import Visitor
from penchant.serving.novelty import Repeats
from penchant.serving.profiles import TRAINED
from penchant.serving.ranges import Range
from penchant.serving.sieves import ListSieve
from penchant_models.values import as_category, fold

SECONDS_PER_DAY = 86_400
ASK_ANEW_AFTER = 30
"""Reading past so many items of a full category costs about as much as asking their source again, without them."""
_REPEAT, _FULL, _UNASKED = "already offered", "enough of its category", "not among the candidates"


class LastFilter:
    """Admits or refuses one list's candidates, best first. `turned_away` has the reason for each refusal."""

    def __init__(
        self,
        catalogue: Catalogue,
        rules: OfferRules,
        request: DecisionRequest,
        visitor: Visitor,
        facts: Mapping[str, object],
        repeats: Repeats | None,
    ) -> None:
        self._catalogue, self._range, self._repeats = catalogue, Range.of(rules), repeats
        self._barred = _barred_items(rules, visitor, request.viewing, request.exclude)
        self._own = filters.of_experience(rules.filter, catalogue, request, visitor, facts) if rules.filter else None
        self._asked = filters.of_request(request.filter, catalogue, request, visitor) if request.filter else None
        self._candidates = None if request.candidates is None else set(map(fold, request.candidates))
        self._most = min(rules.max_per_category or inf, request.max_per_category or inf)
        self._listed: dict[str, int] = {}
        """How many of each category are on the list."""
        self._read_past = 0
        self.turned_away: dict[str, str] = {}
        self.sieve: ListSieve | None = None
        """Lets sources skip in bulk what the filter would turn away one by one."""
        if self._range or rules.filter or request.filter or self._candidates is not None or self._most < inf:
            given = [clauses for clauses in (self._own, self._asked) if clauses is not None]
            in_range = self._range.sieve(catalogue) if self._range else None
            self.sieve = ListSieve(catalogue, in_range, given, self._candidates, self._most < inf)

    def admit(self, offered: str, *, pinned: bool = False) -> Listing | None:
        """Counts an item as on the list and gives its listing, or else gives None."""
        item = fold(offered)
        listing = self._catalogue.listing(item)
        reason = self._barred.get(item) or _unavailable(listing)
        repeats = None if pinned else self._repeats
        if not reason and repeats:
            reason = repeats.objection(item)
        if not reason and self.sieve:
            reason = self._objection(item, listing, pinned) or self._count_category(listing, self.sieve, pinned)
        if not reason:
            if repeats:
                repeats.count(item)
            self._barred[item] = _REPEAT
            return listing
        if reason != _REPEAT:
            self.turned_away[offered] = reason
        return None

    def has_seen(self, offered: str) -> bool:
        return self._barred.get(fold(offered)) == _REPEAT or offered in self.turned_away

    def _objection(self, item: str, listing: Listing, pinned: bool) -> str | None:
        """Why the filters refuse an item, if they do. Pinning overrules the experience's rules, not the request's."""
        if self._candidates is not None and item not in self._candidates:
            return _UNASKED
        if self._asked is not None and not filters.matches(self._asked, item, listing):
            return "outside the request's filter"
        if pinned:
            return None
        if self._own is not None and not filters.matches(self._own, item, listing):
            return "outside the filter"
        return self._range.objection(listing) if self._range else None

    def _count_category(self, listing: Listing, sieve: ListSieve, pinned: bool) -> str | None:
        if self._most == inf or not (category := as_category(listing.category)):
            return None
        if (count := self._listed.get(category, 0)) < self._most or pinned:
            self._listed[category] = count + 1
            return None
        self._read_past += 1
        if self._read_past >= ASK_ANEW_AFTER and category not in sieve.full_categories:
            sieve.full_categories = frozenset(name for name, count in self._listed.items() if count >= self._most)
            self._read_past = 0
        return _FULL


def _barred_items(rules: OfferRules, visitor: Visitor, viewing: str | None, exclude: Iterable[str]) -> dict[str, str]:
    barred = dict.fromkeys(visitor.session.cart, "in the cart")
    if visitor.on_page:
        barred |= dict.fromkeys(visitor.on_page, "in an earlier slot")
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
    if listing.is_available:
        return None
    return "hidden" if listing.hidden else "out of stock"
