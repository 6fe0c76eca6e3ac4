"""The filters of one list, with what they refer to filled in, and what a request may not filter by."""

import re
from collections.abc import Mapping
from functools import partial

from penchant.domain.decisions import DecisionRequest
from penchant.domain.errors import NotFound
from penchant.domain.filters import OF_CART, OF_PAGE, TESTED_FIELDS, ItemFilter
from penchant.serving.catalogue import Catalogue, Listing
from penchant.serving.facts import Visitor
from penchant_models.audiences.rule import Condition, levels_of
from penchant_models.errors import BadInput
from penchant_models.values import fold

_SHOPS_OWN = re.compile(
    r"cost(?!um)|margin|profit|markup|wholesale|(purchase|buy|buying).?price|supplier|stock(?!ing)|inventory|internal"
)
"""Matches the fields that a browser may not filter by: its key is public, and a filter gives a value away."""

Clauses = list[list[Condition]]


def check_filter(given: ItemFilter, catalogue: Catalogue, *, trusted: bool) -> None:
    """Refuses a request's filter if no item could pass it, or if it would tell a browser the shop's own figures."""
    of_cart = (name.removeprefix(OF_CART) for name in given.references if name.startswith(OF_CART))
    for field in (*given.item_fields, *of_cart):
        if not trusted and _SHOPS_OWN.search(field):
            raise BadInput(f"A browser cannot filter by {field!r}. Put that filter in the experience.", "filter")
        if field not in TESTED_FIELDS and field not in catalogue.attributes:
            known = [name for name in (*TESTED_FIELDS, *catalogue.attributes) if trusted or not _SHOPS_OWN.search(name)]
            raise BadInput(str(NotFound.among("attribute", field, known)), "filter")


def of_experience(
    given: ItemFilter, catalogue: Catalogue, request: DecisionRequest, visitor: Visitor, facts: Mapping[str, object]
) -> Clauses:
    return given.bound(partial(_look_up, catalogue, request, visitor, facts))


def of_request(given: ItemFilter, catalogue: Catalogue, request: DecisionRequest, visitor: Visitor) -> Clauses:
    """The request's filter with its references filled in. A browser's sees only the features that browsers sent."""
    features: Mapping[str, object] = visitor.session.features
    if visitor.consents and not visitor.trusted:
        features = visitor.session.from_browsers
    elif visitor.profile:
        features = {**visitor.profile.outside("traits"), **features}
    return given.bound(partial(_look_up, catalogue, request, visitor, features))


def matches(clauses: Clauses, item: str, listing: Listing) -> bool:
    for clause in clauses:
        for test in clause:
            if not test.holds(item if test.feature == "item" else listing.get(test.feature)):
                break
        else:
            return True
    return False


def _look_up(
    catalogue: Catalogue, request: DecisionRequest, visitor: Visitor, facts: Mapping[str, object], name: str
) -> object:
    if name.startswith(OF_PAGE):
        field = name.removeprefix(OF_PAGE)
        return request.viewing if field == "item" else catalogue.listing(fold(request.viewing or "")).get(field)
    if name.startswith(OF_CART) and name not in facts:
        field, cart = (
            name.removeprefix(OF_CART),
            [one for one in visitor.session.cart if one not in catalogue.sensitive],
        )
        values = cart if field == "item" else (catalogue.listing(item).get(field) for item in cart)
        return [level for value in values for level in levels_of(value) or ()]
    return facts.get(name)
