"""Which decision led to an order, and which source offered each of its items."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime, timedelta
from operator import attrgetter, itemgetter
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, select

from penchant.storage.decisions import decisions
from penchant.storage.events import STANDING, events
from penchant.storage.metadata import pages
from penchant.storage.orders import Order
from penchant.storage.results.groups import Group, Made, read_made
from penchant.storage.stepping import stepping_over
from penchant_models.values import item_key

CREDIT_DAYS = 7
"""How long after a decision an order from another session of the same person is credited to it."""
CLOCKS_APART = timedelta(minutes=1)
"""How far the clock of a back end, or of another server, may be behind."""


class Credit(NamedTuple):
    decision_id: str
    groups: Sequence[Group]
    sources: Sequence[tuple[Group, float]]
    """Each source that offered an item of the order, with its share of the revenue, the largest first."""


class Trail:
    """The decisions of one session or person, in which each look-up takes logarithmic time."""

    def __init__(self, made: Iterable[Made]) -> None:
        self.made = sorted(made, key=attrgetter("at", "id"))
        self.clicks: list[tuple[datetime, Made]] = []
        self._offers = defaultdict[str, list[Made]](list)
        for decision in self.made:
            for item in decision.sources:
                self._offers[item].append(decision)

    def last_clicked(self, until: datetime) -> Made | None:
        place = bisect_right(self.clicks, until, key=itemgetter(0))
        return self.clicks[place - 1][1] if place else None

    def last_made(self, until: datetime, offering: str | None = None) -> Made | None:
        among = self.made if offering is None else self._offers.get(offering, [])
        place = bisect_right(among, until, key=attrgetter("at"))
        return among[place - 1] if place else None


def trails(
    connection: Connection, kind: str, ids: Collection[str | None], *conditions: ColumnElement[bool]
) -> dict[str, Trail]:
    """The trail of each session, visitor or customer that has one. `kind` is the column of their ids."""
    found = defaultdict[str, list[Made]](list)
    for some in pages(ids):
        for decision in read_made(connection, decisions.c[kind].in_(some), *conditions):
            found[getattr(decision, kind)].append(decision)
    return {key: Trail(made) for key, made in found.items()}


def credits(connection: Connection, orders: Sequence[Order]) -> list[Credit | None]:
    """An order goes to the decision that it names, or else to the last clicked, or else to the last made.

    Those are looked for in its session, then among its visitor's, then among its customer's. Once the journal no
    longer holds them, an order keeps the credit that it had.
    """
    named = {
        decision.id: decision
        for some in pages({order.decision_id for order in orders})
        for decision in read_made(connection, decisions.c.id.in_(some))
    }
    found, waiting = dict[int, Credit](), {place: order for place, order in enumerate(orders) if order.credit != []}
    for kind in ("session_id", "visitor_id", "customer_id"):
        if not waiting:
            break
        times, window = [order.at for order in waiting.values()], timedelta(days=CREDIT_DAYS)
        recent = decisions.c.at.between(min(times) - window, max(times) + CLOCKS_APART)
        theirs = trails(connection, kind, {getattr(order, kind) for order in waiting.values()}, recent)
        _add_clicks(connection, theirs.values(), min(times) - window, max(times))
        for place, order in list(waiting.items()):
            trail = theirs.get(getattr(order, kind)) or Trail(())
            if credit := _credit(order, named.get(order.decision_id or ""), trail):
                found[place] = credit
                del waiting[place]
    return [found.get(place) or _kept(order) for place, order in enumerate(orders)]


def _add_clicks(connection: Connection, theirs: Collection[Trail], since: datetime, until: datetime) -> None:
    owners = {decision.id: (trail, decision) for trail in theirs for decision in trail.made}
    clicks = select(events.c.at, events.c.decision_id).where(events.c.type == "click", STANDING)
    for some in pages(owners):
        for at, decision_id in connection.execute(clicks.where(events.c.decision_id.in_(some))):
            if since <= at <= until:
                trail, decision = owners[decision_id]
                trail.clicks.append((at, decision))
    for trail in theirs:
        trail.clicks.sort(key=lambda click: (click[0], click[1].id))


def _credit(order: Order, named: Made | None, trail: Trail) -> Credit | None:
    since, until = order.at - timedelta(days=CREDIT_DAYS), min(order.received_at, order.at + CLOCKS_APART)

    def if_recent(*candidates: Made | None) -> Made | None:
        return next((one for one in candidates if one and one.at >= since), None)

    def offering(item: str) -> Made | None:
        return named if named and item in named.sources else if_recent(trail.last_made(until, item))

    decision = named or if_recent(trail.last_clicked(order.at), trail.last_made(order.at), trail.last_made(until))
    if decision is None:
        return None
    with stepping_over("an order's items"):
        return Credit(decision.id, decision.groups, _shares(order, offering))
    return Credit(decision.id, decision.groups, [])


def _shares(order: Order, offering: Callable[[str], Made | None]) -> list[tuple[Group, float]]:
    amounts, total = defaultdict[Group, float](float), 0.0
    for line in order.items:
        item, amount = item_key(line["item"]), line["quantity"] * (line["price"] or 0)
        amount = max(0, -amount if order.state == "return" else amount)
        total += amount
        if offered := offering(item):
            amounts[offered.sources[item]] += amount
    # A discount or a refund that names no item is spread over all the lines.
    whole = max(total, abs(order.value - order.refunded)) or 1
    return sorted(((group, amount / whole) for group, amount in amounts.items()), key=lambda one: (-one[1], one[0]))


def _kept(order: Order) -> Credit | None:
    if not order.credit:
        return None
    decision_id, groups, sources = order.credit
    return Credit(decision_id, list(map(tuple, groups)), [(tuple(group), share) for group, share in sources])
