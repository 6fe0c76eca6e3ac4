"""What hand-written audience rules can test, besides features, scores and segments."""

from dataclasses import dataclass, field

from penchant.domain.experiments import Kept
from penchant.serving.catalogue import Catalogue
from penchant.serving.profiles import IMPORTED, TRAINED, Profile, is_member
from penchant.serving.sessions import Session
from penchant.serving.snapshot import Snapshot
from penchant.storage.hot.store import Entry, Record
from penchant.storage.past_orders import NO_ITEM
from penchant_models.values import Value, fold


@dataclass(slots=True)
class Visitor:
    """All that could be learned of the visitor in time. Without consent, that is the request alone."""

    session: Session
    now: float
    """Seconds since 1970."""
    consents: bool
    trusted: bool = True
    """False if the reply goes to a browser, which must not see into the profile."""
    customer_id: str | None = None
    profile: Profile | None = None
    offered: Record = field(default_factory=dict)
    from_traits: dict[str, Value] = field(default_factory=dict)
    """The features that the session lacks and the customer's traits supply. `facts_of` fills it."""
    kept: dict[int, Kept | None] = field(default_factory=dict)
    """The visitor's remembered arm in each adaptive experiment, by its id. Without one, an arm is drawn afresh."""
    recalled: tuple[int, ...] = ()
    """The ids of those in which they had an arm already, so that their facts need not go to the journal again."""
    previewed: bool = False
    on_page: tuple[str, ...] = ()
    """The folded items that the page's earlier slots offer."""

    @property
    def features(self) -> dict[str, Value]:
        """What models and rules read."""
        return self.from_traits | self.session.features if self.from_traits else self.session.features

    @property
    def purchases(self) -> list[Entry]:
        """The purchases of the profile and of the session, which may have begun before the customer signed in."""
        held = (*self.profile.purchases, *self.profile.earlier(IMPORTED)) if self.profile else ()
        return sorted({entry for entry in (*self.session.purchases, *held) if entry[1] != NO_ITEM})


def value_bin(snapshot: Snapshot, profile: Profile | None) -> str | None:
    """The customer's bin in the main lifetime value model."""
    tag = next(iter(snapshot.value_bin_tags.values()), None)
    return profile.of_model(tag) if profile and tag else None


def facts_of(snapshot: Snapshot, catalogue: Catalogue, visitor: Visitor, viewing: str | None) -> dict[str, object]:
    """Works out a visitor's facts, but only the groups of them that some rule tests."""
    session = visitor.session
    for name in snapshot.event_counters:
        session.features.setdefault(name, 0)
    traits = visitor.profile.outside("traits") if visitor.profile else {}
    if traits:
        lacking = snapshot.trait_features.difference(session.features)
        visitor.from_traits = {name: value for name, value in traits.items() if name in lacking and value is not None}
    facts: dict[str, object] = dict(visitor.features)
    if "cart" in snapshot.tested_groups:
        facts |= _cart(session.cart, catalogue)
    if "session" in snapshot.tested_groups:
        facts |= {"session.views": session.views, "session.viewing": viewing}
    if "customer" in snapshot.tested_groups:
        facts["customer.known"] = visitor.customer_id is not None
        if visitor.profile:
            facts |= _customer(snapshot, visitor.profile, visitor.now)
            facts |= {f"customer.traits.{name}": value for name, value in traits.items()}
    return facts


def _cart(cart: list[str], catalogue: Catalogue) -> dict[str, object]:
    listings = list(map(catalogue.listing, cart))
    return {
        "cart.items": cart,
        "cart.size": len(cart),
        "cart.categories": [listing.category for listing in listings if listing.category],
        "cart.value": sum(listing.price or 0 for listing in listings),
    }


def _customer(snapshot: Snapshot, profile: Profile, now: float) -> dict[str, object]:
    purchases = sorted([*profile.purchases, *profile.earlier(IMPORTED), *profile.earlier(TRAINED)])
    last = purchases[-1][0] if purchases else 0
    return {
        "customer.value_bin": value_bin(snapshot, profile),
        **{fold(f"customer.value_bin.{name}"): profile.of_model(tag) for name, tag in snapshot.value_bin_tags.items()},
        "customer.purchased": [item for _, item in purchases if item != NO_ITEM],
        "customer.days_since_purchase": max(now - last, 0) / 86_400 if last else None,
        "customer.audiences": [name for name, member in profile.outside("audiences").items() if is_member(member, now)],
    }
