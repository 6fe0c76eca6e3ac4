"""Follows the journal, and announces each customer whose decision has other audiences than their last.

A decision can be committed long after its time: it waits in its worker while the database is away. So every stretch
of the journal is read twice, at once and again some minutes after that first reading. Reading again is harmless,
since only a decision that is later than the customer's last one counts.
"""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Row

from penchant.domain.decision_ids import first_id_at
from penchant.domain.webhooks import EventType
from penchant.storage import site
from penchant.storage.database import Database
from penchant.storage.decisions import existing_decisions
from penchant.storage.stepping import stepping_over
from penchant.storage.webhooks import memberships, outbox, registry
from penchant.storage.webhooks.memberships import Membership
from penchant.storage.webhooks.outbox import Announcement
from penchant_models.config import Strict

PAGE = 500
COMMIT_TIME = timedelta(seconds=1)
SETTLING_TIME = timedelta(minutes=2)
BOOKMARK = "journal"


class Bookmarks(Strict):
    """Places in the journal, as decision ids."""

    read: str
    read_again: str
    settled: str
    """The second reading goes as far as this."""
    settling: str
    """Where the first reading stood at `settling_since`."""
    settling_since: datetime


def listening_since(connection: Connection) -> datetime | None:
    listeners = [w for w in registry.enabled(connection) if w.wants("audience.entered") or w.wants("audience.left")]
    return min((webhook.created_at for webhook in listeners), default=None)


def follow(database: Database, now: datetime) -> bool:
    """Takes one page, and tells whether more are waiting. Of workers that take the same page, one announces it."""
    with database.read() as connection:
        if (since := listening_since(connection)) is None:
            return False
        saved = registry.bookmark(connection, BOOKMARK)
        bookmarks = _bookmarks(saved, first_id_at(since.timestamp()), now)
        horizon = first_id_at((now - COMMIT_TIME).timestamp())
        fresh, read = _page(connection, bookmarks.read, horizon)
        old, read_again = _page(connection, bookmarks.read_again, bookmarks.settled)
    moved = {"read": read, "read_again": read_again}
    settles = now - bookmarks.settling_since >= SETTLING_TIME
    if settles:
        moved |= {"settled": bookmarks.settling, "settling": read}
    if fresh or old or settles or saved is None:
        bookmarks = bookmarks.model_copy(
            update={**moved, "settling_since": now if settles else bookmarks.settling_since}
        )
        with database.write() as connection:
            if registry.move_bookmark(connection, BOOKMARK, saved, bookmarks.model_dump_json()):
                _announce(connection, [row for row in (*old, *fresh) if "profile" not in row.degraded])
    return PAGE in (len(fresh), len(old))


def _bookmarks(saved: str | None, start: str, now: datetime) -> Bookmarks:
    bookmarks = Bookmarks.model_validate_json(saved) if saved else None
    if bookmarks and bookmarks.read_again >= start:
        return bookmarks
    return Bookmarks(read=start, read_again=start, settled=start, settling=start, settling_since=now)


def _page(connection: Connection, after: str, before: str) -> tuple[Sequence[Row[Any]], str]:
    """Reads a page of customers' decisions, and gives the place at which the next page begins."""
    rows = memberships.customer_decisions(connection, after, before, PAGE)
    return rows, rows[-1].id if len(rows) == PAGE else max(after, before)


def _announce(connection: Connection, decisions: Sequence[Row[Any]]) -> None:
    held = memberships.of_customers(connection, {decision.customer_id for decision in decisions})
    not_erased = existing_decisions(connection, [decision.id for decision in decisions], hold=True)
    existing = site.audiences.all(connection)
    latest, news = dict[str, Membership](), list[Announcement]()
    for decision in sorted(decisions, key=lambda decision: decision.at):
        last = held.get(decision.customer_id)
        if decision.id in not_erased and (last is None or last.at < decision.at):
            with stepping_over("a decision whose audiences cannot be announced"):
                news += list(_changes(decision, set(last.audiences if last else ()), existing))
                held[decision.customer_id] = latest[decision.customer_id] = Membership(decision.audiences, decision.at)
    memberships.put(connection, latest)
    outbox.announce_all(connection, news)


def _changes(decision: Row[Any], before: set[str], existing: Collection[str]) -> Iterator[Announcement]:
    """Nobody is said to leave an audience because it was deleted."""
    for name in sorted(before.symmetric_difference(decision.audiences)):
        if name in existing:
            event: EventType = "audience.left" if name in before else "audience.entered"
            yield Announcement(event, {"customer_id": decision.customer_id, "audience": name}, decision.at)
