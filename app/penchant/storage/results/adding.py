"""Adds up the journal by hour and group. Each row is read once, for all groupings together."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple, TypeAlias

from sqlalchemy import ColumnElement, Connection, Select, select

from penchant.domain.decision_ids import first_id_at
from penchant.storage.decisions import decisions
from penchant.storage.displays import displays
from penchant.storage.events import STANDING, events
from penchant.storage.orders import Order, orders, read_orders
from penchant.storage.results.credits import CLOCKS_APART, Credit, credits, trails
from penchant.storage.results.groups import ROWS_AT_ONCE, Group, Made, made, read_made
from penchant.storage.results.stale import Part
from penchant_models.values import item_key

FIGURES: dict[Part, tuple[str, ...]] = {
    "traffic": ("decisions", "sessions", "displays", "clicks"),
    "sales": ("conversions", "revenue"),
}
UNATTRIBUTED = "unattributed"
"""The grouping of the orders that follow no decision. They belong to every question's answer."""
UNCONVERTED = "unconverted"
"""The grouping, by currency, of the orders that have no rate. Its revenue is in that currency."""

Sums: TypeAlias = defaultdict[tuple[int, Group], defaultdict[str, float]]
"""Figures by group and hour, which is counted from 1970."""


class Period(NamedTuple):
    start: datetime
    end: datetime

    def holds(self, moment: ColumnElement[datetime]) -> ColumnElement[bool]:
        return (moment >= self.start) & (moment < self.end)


def no_sums() -> Sums:
    return defaultdict(lambda: defaultdict(float))


def hour_of(moment: datetime) -> int:
    return int(moment.timestamp() // 3600)


def add_traffic(connection: Connection, period: Period, sums: Sums) -> None:
    """A session counts at its first decision in a group. A decision counts as displayed or clicked once an hour."""
    in_period = period.holds(decisions.c.at)
    theirs = decisions.c.session_id.in_(select(decisions.c.session_id).where(in_period).correlate(None))
    # Decisions that share their hour and groups are counted together, and only then spread over those groups.
    counts = Counter[tuple[str, int, tuple[Group, ...]]]()
    first_hours, shown = dict[tuple[str, tuple[Group, ...]], int](), set[tuple[int, str]]()
    start = hour_of(period.start)
    for decision in read_made(connection, theirs, decisions.c.at < period.end):
        hour, groups = hour_of(decision.at), _all_groups(decision)
        visit = decision.session_id, groups
        first_hours[visit] = min(hour, first_hours.get(visit, hour))
        if hour >= start:
            counts["decisions", hour, groups] += 1
            if decision.displayed:
                counts["displays", hour, groups] += 1
                shown.add((hour, decision.id))
    for hour, decision in _once_an_hour(_displayed(connection, period), shown):
        counts["displays", hour, _all_groups(decision)] += 1
    for hour, decision in _once_an_hour(_acted_on(connection, period, "click"), set()):
        counts["clicks", hour, decision.groups] += 1
    counts.update(("clicks", hour, (source,)) for hour, _, source in set(_clicked_offers(connection, period)))
    counts.update(("sessions", hour, groups) for hour, groups in _new_to_groups(first_hours) if hour >= start)
    for (figure, hour, groups), count in counts.items():
        for group in groups:
            sums[hour, group][figure] += count


def add_sales(connection: Connection, period: Period, sums: Sums) -> list[tuple[Order, Credit]]:
    """In every grouping each order counts once. Returns those that were credited."""
    sold, credited = read_orders(connection, period.holds(orders.c.at)), []
    for order, credit in zip(sold, credits(connection, sold), strict=True):
        for group, conversions, revenue in _shares(order, credit):
            figures = sums[hour_of(order.at), group]
            figures["conversions"] += conversions
            figures["revenue"] += revenue
        credited += [(order, credit)] if credit else []
    return credited


def _shares(order: Order, credit: Credit | None) -> Iterator[tuple[Group, int, float]]:
    conversions, revenue = int(order.state != "return"), order.revenue or 0.0
    if order.revenue is None:
        yield (UNCONVERTED, "", order.currency or ""), conversions, order.value - order.refunded
    if credit is None:
        yield (UNATTRIBUTED, "", ""), conversions, revenue
        return
    yield from ((group, conversions, revenue) for group in credit.groups)
    # What no offer led to is unattributed here, whatever decision the order follows.
    rest = ("source", "", UNATTRIBUTED), 1 - sum(share for _, share in credit.sources)
    for place, (group, share) in enumerate([*credit.sources, rest]):
        yield group, 0 if place else conversions, revenue * share


def _all_groups(decision: Made) -> tuple[Group, ...]:
    return (*decision.groups, *dict.fromkeys(decision.sources.values()))


def _new_to_groups(first_hours: dict[tuple[str, tuple[Group, ...]], int]) -> Iterator[tuple[int, tuple[Group, ...]]]:
    """For each session, each hour with the groups in which the session then had its first decision."""
    sessions = defaultdict[str, list[tuple[int, tuple[Group, ...]]]](list)
    for (session_id, groups), hour in first_hours.items():
        sessions[session_id].append((hour, groups))
    for own in sessions.values():
        met = set[Group]()
        for hour, groups in sorted(own):
            yield hour, tuple(group for group in groups if group not in met) if met else groups
            met.update(groups)


def _displayed(connection: Connection, period: Period) -> Iterator[tuple[datetime, Made]]:
    first, last = (first_id_at(at.timestamp()) for at in (period.start - timedelta(days=1), period.end + CLOCKS_APART))
    query = made().add_columns(displays.c.at).join_from(displays, decisions, decisions.c.id == displays.c.decision_id)
    plain = _dated(connection, query.where(displays.c.decision_id.between(first, last), period.holds(displays.c.at)))
    yield from plain
    yield from _acted_on(connection, period, "display")


def _acted_on(connection: Connection, period: Period, event_type: str) -> Iterator[tuple[datetime, Made]]:
    query = made().add_columns(events.c.at).join_from(events, decisions, decisions.c.id == events.c.decision_id)
    return _dated(connection, query.where(events.c.type == event_type, period.holds(events.c.at), STANDING))


def _dated(connection: Connection, query: Select[Any]) -> Iterator[tuple[datetime, Made]]:
    for row in connection.execute(query, execution_options={"yield_per": ROWS_AT_ONCE}):
        yield row[-1], Made._make(row[:-1])


def _once_an_hour(acts: Iterable[tuple[datetime, Made]], counted: set[tuple[int, str]]) -> Iterator[tuple[int, Made]]:
    for at, decision in acts:
        if (key := (hour_of(at), decision.id)) not in counted:
            counted.add(key)
            yield key[0], decision


def _clicked_offers(connection: Connection, period: Period) -> Iterator[tuple[int, str, Group]]:
    """A clicked item goes to its source in the decision named, or else in the last of the session that offered it."""
    query = made().add_columns(*events.c["at", "session_id", "items"])
    query = query.outerjoin_from(events, decisions, decisions.c.id == events.c.decision_id)
    elsewhere = []
    for *named, at, session_id, items in connection.execute(
        query.where(events.c.type == "click", period.holds(events.c.at), STANDING)
    ):
        decision = Made._make(named)
        for item in (item_key(line["item"]) for line in items):
            if decision.id and item in decision.sources:
                yield hour_of(at), decision.id, decision.sources[item]
            else:
                elsewhere.append((at, session_id, item))
    theirs = trails(connection, "session_id", {session_id for _, session_id, _ in elsewhere})
    for at, session_id, item in elsewhere:
        if session_id in theirs and (offered := theirs[session_id].last_made(at, item)):
            yield hour_of(at), offered.id, offered.sources[item]
