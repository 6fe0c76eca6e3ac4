"""What builds up over one visit: features, counters, the cart and recent views.

A session belongs to the first customer named in it. A back end that names another starts it empty. A browser that
cannot prove it is that customer gets a spare session beside it, so a guessed id neither reads nor harms the real one.
"""

from asyncio import Future
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self, TypeVar

from penchant.domain.decisions import MAX_ITEMS, DecisionRequest, Visit
from penchant.domain.events import Event
from penchant.storage.hot.records import apply, unpack
from penchant.storage.hot.store import DIGESTS, OWNER, Change, Entry, Hold, HotStore, Record, Reply
from penchant_models.values import Value, fold

MAX_SESSION_BYTES = 256 * 1024
RECENT_VIEWS = 50
RECENT_PURCHASES = 1000
DECISIONS = "session.decisions"
CART, VIEWS, BOUGHT = "$cart", "$views", "$bought"
COPY = "$browser."
"""Begins the name of a second copy of each feature that a browser sent. A field of just this name marks the rest."""

Held = TypeVar("Held")


@dataclass(slots=True)
class Session:
    """Items are folded ids, oldest first. `features` holds the counters too."""

    features: dict[str, Value]
    cart: list[str]
    views: list[str]
    purchases: Sequence[Entry]
    customer_id: str | None
    digests: Sequence[Entry] = ()
    """When each of the latest requests that might be repeated first came."""
    from_browsers: dict[str, Value] = field(default_factory=dict)
    """The features as they would be if no back end had sent any."""
    size: int = 0
    """Its bytes in the hot store, if it was read from there."""

    @classmethod
    def of(cls, record: Record) -> Self:
        cart, views = [item for _, item in record.pop(CART, ())], [item for _, item in record.pop(VIEWS, ())]
        copies = [name for name in record if name.startswith(COPY)] if record.pop(COPY, None) else ()
        sent = {name.removeprefix(COPY): record.pop(name) for name in copies}
        return cls(record, cart, views, record.pop(BOUGHT, ()), record.pop(OWNER, None), record.pop(DIGESTS, ()), sent)

    @classmethod
    def after(cls, change: Change, packed: bytes | None = None) -> Self:
        """What a session would be after `change`, with nothing stored."""
        return cls.of(apply(unpack(packed), change))

    def count_back(self, decisions: int) -> None:
        """A page counts all its decisions at once, and its models and rules see the count at the first of them."""
        for features in self.features, self.from_browsers:
            if isinstance(count := features.get(DECISIONS), int):
                features[DECISIONS] = count - decisions


class Sessions:
    def __init__(self, store: HotStore, idle_seconds: int) -> None:
        self._store, self.idle_seconds = store, idle_seconds
        self._hold = Hold(idle_seconds, MAX_SESSION_BYTES)

    def update(self, session_id: str, change: Change, *, trusted: bool) -> Future[Reply]:
        key = session_key(session_id)
        if trusted:
            return self._store.merge(key, change, self._hold)
        return self._store.merge(key, by_browser(change), self._hold, f"{key}:{change.owner}")

    def read(self, session_id: str) -> Future[Reply]:
        return self._store.read(session_key(session_id))


def session_key(session_id: str) -> str:
    # Without a closing brace of its own, no id can spell another's spare key or leave the hash tag empty.
    return f"penchant:session:{{{session_id.replace('%', '%25').replace('}', '%7D')}}}"


def session_keys(session_id: str, customer_id: str | None) -> list[str]:
    """Every key under which the session may hold something of this customer, or of an anonymous visitor."""
    key = session_key(session_id)
    return [key, f"{key}:", *([f"{key}:{customer_id}"] if customer_id else [])]


def by_browser(change: Change) -> Change:
    """The same change, made to the browsers' copy of the features as well. A back end's change costs nothing more."""
    copies = {COPY + name: value for name, value in change.put.items() if name != CART}
    return change._replace(
        drop=[*change.drop, *(COPY + name for name in change.drop)],
        put={**change.put, **copies, COPY: True},
        add={**change.add, **{COPY + name: step for name, step in change.add.items()}},
    )


def change_by_request(
    request: DecisionRequest, customer_id: str | None, now: float, digest: str = "", decisions: int = 1
) -> Change:
    drop, put = _features(request)
    once: Entry | tuple[()] = (now, digest) if digest else ()
    if request.cart is not None:
        put[CART] = list(enumerate(dict.fromkeys(map(fold, request.cart))))
    add = {**folded(request.increment), DECISIONS: decisions}
    if request.viewing is None:
        return Change(drop, put, add, {}, {}, customer_id or "", once)
    viewed = [fold(request.viewing)]
    keep = {VIEWS: (RECENT_VIEWS, _entries(viewed, now))}
    return Change(drop, put, add, {VIEWS: viewed}, keep, customer_id or "", once)


def change_by_event(event: Event, customer_id: str | None, at: float) -> Change:
    drop, put = _features(event)
    named = [fold(line.item) for line in event.items]
    remove: Mapping[str, Sequence[str]] = {}
    keep: Mapping[str, tuple[int, Sequence[Entry]]] = {}
    if event.type == "view":
        remove, keep = {VIEWS: named}, {VIEWS: (RECENT_VIEWS, _entries(named, at))}
    elif event.type == "cart":
        added = [fold(line.item) for line in event.items if line.quantity > 0]
        remove, keep = {CART: named}, {CART: (MAX_ITEMS, _entries(added, at))}
    elif event.type == "purchase":
        bought = [(at, fold(line.item)) for line in event.items if line.quantity > 0]
        remove, keep = {CART: named}, {BOUGHT: (RECENT_PURCHASES, bought)}
    add = {**folded(event.increment), f"session.events.{event.type}": 1}
    return Change(drop, put, add, remove, keep, customer_id or "")


def folded(values: Mapping[str, Held]) -> dict[str, Held]:
    """The same values under folded names. Most pages send such names already, which one pass over them all shows."""
    names = "".join(values)
    if names.isidentifier() and names.islower():
        return dict(values)
    return {fold(name): value for name, value in values.items()}


def _features(visit: Visit) -> tuple[list[str], dict[str, object]]:
    put: dict[str, object] = folded(visit.features)
    drop = [name for name, value in put.items() if value is None] if None in put.values() else []
    for name in drop:
        del put[name]
    return drop, put


def _entries(items: Iterable[str], at: float) -> list[Entry]:
    """A microsecond apart, which keeps their order."""
    return [(at + place * 1e-6, item) for place, item in enumerate(dict.fromkeys(items))]
