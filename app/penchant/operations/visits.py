"""Shows single visits: their decisions and events in order, what was credited, and what was passed over and why."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row

from penchant.domain.visits import MAX_STEPS, DecisionStep, EventStep, RecordedVisit, VisitQuery
from penchant.operations.installation import Installation
from penchant.storage import settling, visit_search
from penchant.storage.events import EventRow
from penchant.storage.metadata import pages
from penchant.storage.orders import Order, orders, read_orders
from penchant.storage.results.credits import CREDIT_DAYS, credits

ROWS_PER_VISIT = 25
"""The latest visits are looked for among so many times as many of the latest rows."""

_PASSED_OVER = {
    "voided": "It was voided.",
    "repeat": "Another report of this order says the same, so it counts once.",
    "corrected": "A later report of this order corrects it.",
    "outranked": "Another report of this order outranks it. The back end's word outranks a browser's.",
    "implausible": "A browser may report no refund, and no amount that is negative or this large.",
    "no_order": "The journal has no order of this id to refund.",
    "no_rate": "Its currency has no rate, so it is kept out of sums.",
    "no_decision": "It names no decision that this session was given, so no placement gets it.",
}
_UNATTRIBUTED = f"No decision of this session or person came in the {CREDIT_DAYS} days before, so it is unattributed."
_UNPROVEN = "No decision of this session bears out its visitor id, so no experiment counts it."
_NO_VISITOR = "The request had no visitor id, so no experiment can enrol it."


class _Home(NamedTuple):
    """The visit that a row belongs to: a session, or else whom an event names."""

    session_id: str | None
    named: str | None = None


class _Fate(NamedTuple):
    """An event, with what became of it."""

    event: EventRow
    home: _Home
    step: EventStep


def find(installation: Installation, query: VisitQuery) -> list[RecordedVisit]:
    """The latest first."""
    most = query.limit * ROWS_PER_VISIT
    with installation.database.read() as connection:
        found = _fates(connection, visit_search.events_with(connection, query.ids, most))
        seen = [(row.at, _Home(row.session_id)) for row in visit_search.latest_sessions(connection, query.ids, most)]
        seen += [(fate.event.received_at, fate.home) for fate in found]
        homes = list(dict.fromkeys(home for _, home in sorted(seen, key=lambda one: one[0], reverse=True)))
        return list(_visits(connection, homes[: query.limit], [fate.event for fate in found]))


def _visits(connection: Connection, homes: Sequence[_Home], found: list[EventRow]) -> Iterator[RecordedVisit]:
    sessions = [home.session_id for home in homes if home.session_id]
    made = {session: visit_search.decisions_of(connection, session, MAX_STEPS) for session in sessions}
    decided = [row for rows in made.values() for row in rows]
    sent = [event for event in found if event.session_id is None]
    for session in sessions:
        sent += visit_search.events_with(connection, {"session_id": session}, MAX_STEPS)
    most = MAX_STEPS * len(homes)
    sent += visit_search.sessionless_events(connection, "decision_id", {row.id for row in decided}, most)
    for kind in ("visitor_id", "customer_id", "order_id"):
        ids = {getattr(row, kind, None) for row in (*decided, *sent)}
        sent += visit_search.sessionless_events(connection, kind, ids, most)
    fates = defaultdict[_Home, list[_Fate]](list)
    for fate in _fates(connection, sorted(sent, key=lambda event: event.at)):
        fates[fate.home].append(fate)
    shown = visit_search.displayed(connection, [row.id for row in decided])
    shown.update(event.decision_id or "" for event in sent if event.type == "display" and not event.voided_at)
    for home in homes:
        own, events = made.get(home.session_id or "", []), fates[home][-MAX_STEPS:]
        steps: list[DecisionStep | EventStep] = [_decision_step(row, row.id in shown) for row in reversed(own)]
        if steps := sorted([*steps, *(fate.step for fate in events)], key=_time):
            rows: list[Any] = [*own, *(fate.event for fate in events)]
            yield RecordedVisit(
                session_id=home.session_id,
                visitor_id=_first(row.visitor_id for row in rows),
                customer_id=_first(row.customer_id for row in rows),
                started_at=steps[0].at,
                last_at=steps[-1].at,
                steps=steps,
                revenue=sum(fate.step.revenue or 0 for fate in events),
            )


def _fates(connection: Connection, events: Iterable[EventRow]) -> list[_Fate]:
    events = list({event.key: event for event in events}.values())
    order_ids = {event.order_id for event in events if event.order_id}
    sold = [order for some in pages(order_ids) for order in read_orders(connection, orders.c.id.in_(some))]
    by_id = defaultdict[str | None, list[tuple[Order, str | None]]](list)
    for order, credit in zip(sold, credits(connection, sold), strict=True):
        by_id[order.id].append((order, credit.decision_id if credit else None))
    passed_over = settling.explain(connection, order_ids)
    named = {event.decision_id for event in events} | {one for rivals in by_id.values() for _, one in rivals}
    session_of = visit_search.sessions_of(connection, named)
    fates = []
    for event in events:
        own_first = sorted(by_id[event.order_id], key=lambda one: one[0].caller != event.caller)
        its_order, decision_id = own_first[0] if own_first else (None, event.decision_id)
        session_id = event.session_id or (its_order.session_id if its_order else None) or session_of.get(decision_id)
        person = its_order or event
        home = _Home(session_id) if session_id else _Home(None, person.customer_id or person.visitor_id or person.id)
        known = decision_id if its_order or decision_id in session_of else None
        fates.append(_Fate(event, home, _event_step(event, its_order, known, passed_over.get(event.key))))
    return fates


def _event_step(event: EventRow, order: Order | None, decision_id: str | None, why: str | None) -> EventStep:
    if event.voided_at:
        why = "voided"
    elif event.type in ("display", "click") and not decision_id:
        why = "no_decision"
    sale = order if event.type == "purchase" and not why and order and order.value == (event.value or 0) else None
    if sale and sale.revenue is None:
        why = "no_rate"
    notes = [_PASSED_OVER[why]] if why else []
    notes += [_UNATTRIBUTED] if sale and not decision_id else []
    notes += [_UNPROVEN] if event.visitor_basis == "claim" and not why else []
    return EventStep(
        **{name: getattr(event, name) for name in ("id", "at", "type", "reporter", "order_id", "value", "currency")},
        items=event.items,
        credited_to=None if why else decision_id,
        revenue=sale.revenue if sale else None,
        passed_over=why,
        notes=notes,
    )


def _decision_step(row: Row[Any], displayed: bool) -> DecisionStep:
    notes = [f"It was made without the {part.replace('_', ' ')}, which did not answer." for part in row.degraded]
    stored = {name: value for name, value in row._mapping.items() if name in DecisionStep.model_fields}
    own = {"displayed": displayed or bool(row.displayed), "notes": notes + ([] if row.visitor_id else [_NO_VISITOR])}
    return DecisionStep.model_validate(stored | own)


def _time(step: DecisionStep | EventStep) -> datetime:
    return step.at


def _first(ids: Iterable[str | None]) -> str | None:
    return next(filter(None, ids), None)
