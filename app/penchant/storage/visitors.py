"""Finds the visitor of each event from the decisions. Each session and customer is looked up once for a batch."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, bindparam, func, select

from penchant.storage.decisions import decisions
from penchant.storage.events import Basis, EventRow
from penchant.storage.metadata import pages


class _Span(NamedTuple):
    first: datetime
    last: datetime


def is_in_doubt(event: EventRow) -> bool:
    """Whether decisions could tell more of the event's visitor than is known."""
    return event.visitor_basis not in ("named", "decision")


def identify(connection: Connection, events: Sequence[EventRow]) -> None:
    """Sets `visitor_id` and `visitor_basis`. A browser's claim is never replaced, only borne out."""
    doubtful = list(filter(is_in_doubt, events))
    for kind, column in (("decision_id", "id"), ("session_id", "session_id")):
        seen = _visitors_by(connection, column, {getattr(event, kind) for event in doubtful})
        earliest = {key: min(spans, key=lambda one: (spans[one].first, one)) for key, spans in seen.items()}
        for event in doubtful:
            if (key := getattr(event, kind)) in seen:
                _take(event, seen[key], earliest[key], "decision")
        doubtful = list(filter(is_in_doubt, doubtful))
    seen = _visitors_by(connection, "customer_id", {event.customer_id for event in doubtful})
    for event in doubtful:
        if spans := seen.get(event.customer_id or ""):
            _take(event, spans, _last_seen(connection, event, spans), "customer")


def _take(event: EventRow, seen: Collection[str], likeliest: str | None, basis: Basis) -> None:
    if event.visitor_basis == "claim":
        if event.visitor_id in seen:
            event.visitor_basis = "decision"
    elif likeliest:
        event.visitor_id, event.visitor_basis = likeliest, basis


def _visitors_by(connection: Connection, column: str, keys: Collection[str | None]) -> dict[str, dict[str, _Span]]:
    """When each visitor had decisions, for each of these values of the column."""
    found = defaultdict[str, dict[str, _Span]](dict)
    for some in pages(keys):
        for key, visitor_id, first, last in connection.execute(_spans_query(column), {"keys": some}):
            if visitor_id is not None:
                found[key][visitor_id] = _Span(first, last)
    return dict(found)


@cache
def _spans_query(column: str) -> Select[*tuple[Any, ...]]:
    """Built once, since that takes longer than running it, and decisions share the journal's writer."""
    pair, at = decisions.c[column, "visitor_id"], decisions.c.at
    return select(*pair, func.min(at), func.max(at)).where(decisions.c[column].in_(bindparam("keys"))).group_by(*pair)


def _last_seen(connection: Connection, event: EventRow, spans: dict[str, _Span]) -> str | None:
    """The visitor last seen with the customer when the event happened, however late it is reported."""
    known = {visitor_id: span for visitor_id, span in spans.items() if span.first <= event.at}
    if len(known) < 2 or all(span.last <= event.at for span in known.values()):
        return max(known, key=lambda one: (known[one].last, one), default=None)
    before = decisions.c.customer_id == event.customer_id, decisions.c.at <= event.at
    query = select(decisions.c.visitor_id).where(*before, decisions.c.visitor_id.is_not(None))
    return str(connection.scalar(query.order_by(decisions.c.at.desc()).limit(1)))
