"""Working through the outbox: leases, outcomes, and its bounds."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, Table, bindparam, exists, func, select, update

from penchant.domain.webhooks import Delivery, State
from penchant.storage.database import Database
from penchant.storage.pruning import delete_in_batches
from penchant.storage.webhooks.memberships import audience_memberships
from penchant.storage.webhooks.outbox import outbox
from penchant.storage.webhooks.registry import webhooks

MAX_QUEUED = 100_000
MAX_FINISHED = 100_000
KEPT = timedelta(days=14)
_NEWEST_FIRST = outbox.c.created_at.desc()


class Attempt(NamedTuple):
    message_id: str
    number: int
    state: State
    due_at: datetime | None
    outcome: str


def webhooks_with_work(connection: Connection, now: datetime) -> list[str]:
    webhook_id = webhooks.table.c.name
    due = exists().where(outbox.c.webhook_id == webhook_id, outbox.c.due_at <= now)
    return list(connection.scalars(select(webhook_id).where(due)))


def lease(connection: Connection, webhook_id: str, now: datetime, until: datetime, limit: int) -> Sequence[Row[Any]]:
    """The `id`, `body` and `attempts` of the messages that are most overdue. No other worker gets them until then."""
    due = select(outbox.c.id).where(outbox.c.webhook_id == webhook_id, outbox.c.due_at <= now)
    chosen = connection.scalars(due.order_by(outbox.c.due_at).limit(limit).with_for_update(skip_locked=True)).all()
    statement = update(outbox).where(outbox.c.id.in_(chosen)).values(due_at=until, attempts=outbox.c.attempts + 1)
    return connection.execute(statement.returning(*outbox.c["id", "body", "attempts"])).all()


def record(connection: Connection, attempts: Sequence[Attempt]) -> None:
    """A worker whose lease has passed to another has no say."""
    still_leased = (outbox.c.id == bindparam("message_id")) & (outbox.c.attempts == bindparam("number"))
    connection.execute(update(outbox).where(still_leased), [attempt._asdict() for attempt in attempts])


def give_up(connection: Connection, webhook_id: str, why: str, *conditions: ColumnElement[bool]) -> None:
    queued = update(outbox).where(outbox.c.webhook_id == webhook_id, outbox.c.due_at.is_not(None), *conditions)
    connection.execute(queued.values(state="failed", due_at=None, outcome=why))


def queue_again(connection: Connection, webhook_id: str, now: datetime) -> int:
    """Makes all that have not been delivered due now, each with its attempts before it."""
    undelivered = update(outbox).where(outbox.c.webhook_id == webhook_id, outbox.c.state != "delivered")
    return connection.execute(undelivered.values(state="queued", attempts=0, due_at=now)).rowcount


def counts(connection: Connection) -> defaultdict[str, dict[str, int]]:
    """The number of deliveries, by webhook and then by state."""
    found, groups = defaultdict[str, dict[str, int]](dict), (outbox.c.webhook_id, outbox.c.state)
    for webhook_id, state, count in connection.execute(select(*groups, func.count()).group_by(*groups)):
        found[webhook_id][state] = count
    return found


def latest(connection: Connection, webhook_id: str, state: State | None, limit: int) -> list[Delivery]:
    query = select(*outbox.c[tuple(Delivery.model_fields)]).where(outbox.c.webhook_id == webhook_id)
    query = query.where(outbox.c.state == state) if state else query
    return [Delivery(**row._asdict()) for row in connection.execute(query.order_by(_NEWEST_FIRST).limit(limit))]


def prune(database: Database, now: datetime) -> None:
    """News of models and experiments is rare, and a flood of customers' messages never crowds it out of the queue."""
    with database.read() as connection:
        webhook_ids = list(webhooks.all(connection))
    for webhook_id in webhook_ids:
        own = outbox.c.webhook_id == webhook_id
        if cut := _newest_too_many(database, own & outbox.c.due_at.is_not(None), MAX_QUEUED):
            with database.write() as connection:
                oldest = outbox.c.customer_id.is_not(None), outbox.c.created_at <= cut
                give_up(connection, webhook_id, f"More than {MAX_QUEUED:,} messages were waiting.", *oldest)
        finished = own & outbox.c.due_at.is_(None)
        cut = _newest_too_many(database, finished, MAX_FINISHED)
        _delete_if_any(database, outbox, finished & (outbox.c.created_at <= max(cut or now - KEPT, now - KEPT)))


def remove_orphans(database: Database) -> None:
    """Deletes the messages of webhooks that are gone."""
    _delete_if_any(database, outbox, outbox.c.webhook_id.not_in(select(webhooks.table.c.name)))


def forget_memberships(database: Database, before: datetime) -> None:
    _delete_if_any(database, audience_memberships, audience_memberships.c.at < before)


def _delete_if_any(database: Database, table: Table, condition: ColumnElement[bool]) -> None:
    """Looks first, without the lock that SQLite's one writer holds."""
    with database.read() as connection:
        found = connection.scalar(select(exists().select_from(table).where(condition)))
    if found:
        delete_in_batches(database, table, condition)


def _newest_too_many(database: Database, condition: ColumnElement[bool], most: int) -> datetime | None:
    query = select(outbox.c.created_at).where(condition).order_by(_NEWEST_FIRST).offset(most).limit(1)
    with database.read() as connection:
        moment: datetime | None = connection.scalar(query)
    return moment
