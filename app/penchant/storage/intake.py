"""Stores events, and with them all that follows from them: their visitors, their orders, and the hours to add again."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from hashlib import blake2s
from typing import Literal, TypeAlias

from sqlalchemy import Connection

from penchant.domain.money import Currencies
from penchant.storage import currencies, settling, visitors
from penchant.storage.events import KEY, EventRow, events, read_events
from penchant.storage.journal import encode, insert_statement, json_array
from penchant.storage.late import reopen_for
from penchant.storage.metadata import pages
from penchant.storage.reconciling import content, gives_back

Fate: TypeAlias = Literal["accepted", "duplicate", "correction", "conflict"]
"""A `conflict` is refused: it is no order, and has an earlier id with other content; or is one report too many."""

MAX_REPORTS = 20
"""Browsers' reports of one order, since each new report reads all the others. A back end may send ten times as many."""


def add_events(connection: Connection, sent: Sequence[EventRow]) -> list[Fate]:
    """Runs inside a transaction, and is safe to repeat. Of rows that share a key, the first is kept."""
    rows = list(map(_prepared, sent))
    order_ids = {row.order_id for row in rows if row.order_id}
    if order_ids or any(map(visitors.is_in_doubt, rows)):
        settling.share(connection, order_ids)
        visitors.identify(connection, rows)
    reports = settling.reports_of(connection, order_ids)
    refused = _beyond_limits(connection, rows, reports)
    stored = _insert(connection, [row for row in rows if row.key not in refused])
    earlier = _stored_before(connection, [row for row in rows if not row.order_id and row.key not in stored])
    for report in (report for own in reports.values() for report in own):
        earlier.setdefault(_subject(report), []).append(report)
    fates, new = list[Fate](), list[EventRow]()
    for row in rows:
        namesakes = earlier.setdefault(_subject(row), [])
        is_new = row.key in stored
        fates.append("conflict" if row.key in refused else _fate(row, namesakes, is_new))
        if is_new:
            stored.remove(row.key)
            namesakes.append(row)
            new.append(row)
    _settle(connection, [row for row in new if row.order_id], reports)
    reopen_for(connection, new, max([datetime.now(UTC), *(row.received_at for row in new)]))
    return fates


def _prepared(sent: EventRow) -> EventRow:
    """A copy, since a batch may be tried again."""
    row = replace(sent)
    if row.visitor_id:
        row.visitor_basis = "claim" if row.reporter == "browser" else "named"
    if row.type == "purchase":
        row.order_id = row.order_id or row.id
    if row.order_id:
        stated_at = None if row.at == row.received_at else row.at
        people = row.session_id, row.visitor_id, row.customer_id, row.decision_id
        said = [row.order_id, row.reporter, stated_at, *people, row.value, row.currency, row.items]
        row.digest = blake2s(encode(said), digest_size=8).hexdigest()
    return row


def _beyond_limits(
    connection: Connection, rows: Sequence[EventRow], reports: dict[str, list[EventRow]]
) -> set[tuple[str, ...]]:
    """The keys of the rows that are refused, as one order has too many reports.

    Refusing a new session would let others hide its order by crowding the id. So it gets an order id of its own.
    """
    known = {report.key for own in reports.values() for report in own}
    tally = Counter((report.order_id, bool(report.caller)) for own in reports.values() for report in own)
    moved, refused = list[EventRow](), set[tuple[str, ...]]()
    for row in rows:
        if not row.order_id or row.key in known:
            continue
        tally[place := (row.order_id, bool(row.caller))] += 1
        if not row.caller and tally[place] > 10 * MAX_REPORTS:
            refused.add(row.key)
        elif row.caller and tally[place] > MAX_REPORTS:
            row.order_id = f"{row.order_id} {row.caller}"
            moved.append(row)
    reports |= settling.reports_of(connection, {row.order_id or "" for row in moved})
    apart = Counter(report.order_id for own in reports.values() for report in own)
    for row in moved:
        apart[row.order_id] += 1
        if apart[row.order_id] > MAX_REPORTS:
            refused.add(row.key)
    return refused


def _subject(row: EventRow) -> tuple[str, ...]:
    """Events that share this report on the same thing."""
    if row.type == "purchase" and not gives_back(row):
        return row.caller, row.order_id or "", row.type
    return row.caller, row.id, row.type, row.order_id or ""


def _insert(connection: Connection, rows: Sequence[EventRow]) -> set[tuple[str, ...]]:
    """Returns the keys that are new."""
    # Workers that insert in one order cannot deadlock. The sort is stable, so the first of a repeated key is kept.
    batch = json_array([encode(row) for row in sorted(rows, key=lambda row: row.key)])
    statement = f"{insert_statement(events, connection.dialect.name)} RETURNING {', '.join(KEY)}"
    return set(map(tuple, connection.exec_driver_sql(statement, (batch,))))


def _stored_before(connection: Connection, repeats: Collection[EventRow]) -> dict[tuple[str, ...], list[EventRow]]:
    found = dict[tuple[str, ...], list[EventRow]]()
    for some in pages(repeats):
        same = events.c.caller.in_({row.caller for row in some}), events.c.id.in_({row.id for row in some})
        found |= {_subject(row): [row] for row in read_events(connection, *same, events.c.digest == "")}
    return found


def _fate(row: EventRow, namesakes: Sequence[EventRow], is_new: bool) -> Fate:
    """`namesakes` are the earlier events with its subject."""
    if is_new:
        namesakes = [other for other in namesakes if not other.voided_at]
    if not namesakes:
        return "accepted" if is_new else "duplicate"
    if any(_says_the_same(row, other) for other in namesakes):
        return "duplicate"
    if not row.order_id:
        return "conflict"
    return "accepted" if gives_back(row) and row.id == row.order_id else "correction"


def _says_the_same(row: EventRow, other: EventRow) -> bool:
    pairs = [(row.session_id, other.session_id), (row.customer_id, other.customer_id)]
    pairs += [(row.visitor_id, other.visitor_id)] if row.visitor_basis == other.visitor_basis == "named" else []
    same_people = all(ours == theirs for ours, theirs in pairs if ours and theirs)
    says_nothing = row.type == "purchase" and row.value is None and not row.items
    return same_people and (says_nothing or content(row) == content(other))


def _settle(connection: Connection, new: Sequence[EventRow], reports: dict[str, list[EventRow]]) -> None:
    if not new:
        return
    for row in new:
        reports[row.order_id or ""].append(row)
    first_sale = next(
        (Currencies(currency=row.currency) for row in new if not gives_back(row) and not row.voided_at), None
    )
    ids = {row.order_id or "" for row in new}
    settling.write(connection, ids, reports, currencies.read(connection, first_sale))
