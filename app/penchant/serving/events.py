"""Records what visitors did. Every protocol and webhook comes through `record_events`."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import groupby
from time import monotonic

from penchant.domain.decision_ids import was_given_to
from penchant.domain.errors import Unavailable
from penchant.domain.events import Event, EventBatch, Receipt
from penchant.domain.keys import StoredKey
from penchant.serving import metrics
from penchant.serving.access import consent_of, customer_of
from penchant.serving.engine import Engine
from penchant.serving.senders import BACK_END, Sender
from penchant.serving.sessions import change_by_event, folded
from penchant.storage.events import EventRow
from penchant.storage.hot.records import combined
from penchant.storage.hot.store import Change, answered
from penchant_models.errors import BadInput

DEADLINES_OF_PATIENCE = 3
"""No page waits on an event, so it may take this many times as long as a decision."""
EVENT_BYTES = 512
"""About what the smallest event takes in the journal, with its indexes."""
EARLIEST = datetime(1970, 1, 2, tzinfo=UTC)


async def record_events(engine: Engine, key: StoredKey, batch: EventBatch, sender: Sender = BACK_END) -> Receipt:
    """Returns once the events are committed, and sessions and profiles know of them. Always safe to call again."""
    now = engine.database.clock.now()
    engine.rates.count_bytes(key, sender.address, len(batch.events) * EVENT_BYTES)
    consenting = [
        # A microsecond apart, so that the journal keeps their order.
        (event, _row(engine, key, event, now + timedelta(microseconds=place), f"events[{place}]"))
        for place, event in enumerate(batch.events)
        if consent_of(key, batch.consent if event.consent is None else event.consent)
        and not (sender.crawler and (key.role == "browser" or event.type != "purchase"))
    ]
    accepted = await _store_in_time(engine, consenting, trusted=key.role != "browser") if consenting else 0
    passed_over = len(batch.events) - len(consenting)
    counts = {"accepted": accepted, "duplicate": len(consenting) - accepted, "without_consent": passed_over}
    for outcome, count in counts.items():
        if count:
            metrics.EVENTS.labels(outcome).inc(count)
    return Receipt(
        accepted=accepted, duplicates=counts["duplicate"], without_consent=passed_over, stored=not passed_over
    )


def _row(engine: Engine, key: StoredKey, event: Event, now: datetime, field: str) -> EventRow:
    if event.features:
        engine.snapshot.propensities.check(event.features, f"{field}.features")
    caller, at, decision_id = "", now, event.decision_id
    if key.role == "browser":
        if event.session_id is None:
            raise BadInput("An event from a browser key needs a session_id.", f"{field}.session_id")
        caller = event.session_id
        if decision_id and not was_given_to(decision_id, event.session_id):
            decision_id = None
    elif event.at is not None:
        if event.at < EARLIEST:
            raise BadInput("An event's time must be after 1970.", f"{field}.at")
        at = min(event.at, now).astimezone(UTC)
    return {
        "caller": caller,
        "id": event.id,
        "type": event.type,
        "at": at,
        "received_at": now,
        "session_id": event.session_id,
        "visitor_id": event.visitor_id,
        "customer_id": customer_of(key, event),
        "decision_id": decision_id,
        "value": event.worth,
        "items": [vars(line) for line in event.items],
        "features": folded(event.features),
        "visitor_is_customer": event.visitor_is_customer,
    }


async def _store_in_time(engine: Engine, events: Sequence[tuple[Event, EventRow]], *, trusted: bool) -> int:
    """A commit that comes too late is still followed through, since the retry will be a duplicate and do nothing."""
    if not engine.hot.up:
        raise Unavailable("Redis is not available.")
    seconds = engine.deadline_seconds * DEADLINES_OF_PATIENCE
    storing = engine.follow_through(_store(engine, events, trusted, monotonic() + seconds))
    try:
        async with asyncio.timeout(seconds):
            return await asyncio.shield(storing)
    except TimeoutError:
        raise Unavailable("The database did not answer in time.") from None


async def _store(engine: Engine, events: Sequence[tuple[Event, EventRow]], trusted: bool, deadline: float) -> int:
    are_new = await engine.journal.add_events([row for _, row in events], deadline)
    changes, profiles, repeat_buyers = defaultdict[str, list[Change]](list), [], set()
    for (event, row), is_new in zip(events, are_new, strict=True):
        customer_id = row["customer_id"]
        if is_new and event.session_id:
            changes[event.session_id].append(change_by_event(event, customer_id, row["at"].timestamp()))
        if customer_id and event.type == "purchase":
            if is_new:
                profiles.append(engine.profiles.add_purchase(customer_id, row["at"], row["items"]))
            else:
                repeat_buyers.add(customer_id)
    sessions = [
        engine.sessions.update(session_id, combined(list(run)), trusted=trusted)
        for session_id, own in changes.items()
        for _, run in groupby(own, key=lambda change: change.owner)
    ]
    await answered(profiles)
    if refused := (await answered(sessions)).count(None):
        metrics.SESSIONS_FULL.inc(refused)
    if repeat_buyers:
        # The first try may have been committed and then failed to reach the profile.
        await engine.profiles.publish(list(repeat_buyers), engine.snapshot.profile_sources)
    return sum(are_new)
