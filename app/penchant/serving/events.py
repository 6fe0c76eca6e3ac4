"""Records what visitors did. Every protocol and webhook comes through `record_events`."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import groupby
from time import monotonic

from penchant.domain.decision_ids import was_given_to
from penchant.domain.errors import Unavailable
from penchant.domain.events import MAX_BROWSER_AMOUNT, ORDER_TYPES, Event, EventBatch, Receipt
from penchant.domain.keys import StoredKey
from penchant.serving import metrics
from penchant.serving.access import consent_of, customer_of
from penchant.serving.engine import Engine
from penchant.serving.senders import BACK_END, Sender
from penchant.serving.sessions import change_by_event, folded
from penchant.storage import missed_orders
from penchant.storage.batching import in_thread
from penchant.storage.events import EventRow, Reporter
from penchant.storage.hot.records import combined
from penchant.storage.hot.store import Change, answered
from penchant.storage.intake import Fate
from penchant.storage.reconciling import gives_back
from penchant_models.errors import BadInput

DEADLINES_OF_PATIENCE = 3
"""No page waits on an event, so it may take this many times as long as a decision."""
EVENT_BYTES = 512
"""About what the smallest event takes in the journal, with its indexes."""
EARLIEST = datetime(1970, 1, 2, tzinfo=UTC)


async def record_events(
    engine: Engine, key: StoredKey, batch: EventBatch, sender: Sender = BACK_END, reporter: Reporter = "server"
) -> Receipt:
    """Returns once the events are committed, and the hot store, if it is up, knows of them. Safe to call again."""
    now = engine.database.clock.now()
    engine.rates.count_bytes(key, sender.address, len(batch.events) * EVENT_BYTES)
    reporter = "browser" if key.role == "browser" else reporter
    consenting = [
        # A microsecond apart, so that the journal keeps their order.
        (event, _row(engine, key, sender, reporter, event, now + timedelta(microseconds=place), f"events[{place}]"))
        for place, event in enumerate(batch.events)
        if consent_of(key, batch.consent if event.consent is None else event.consent)
        and not (sender.crawler and (key.role == "browser" or event.type != "purchase"))
    ]
    fates = await _store_in_time(engine, consenting, trusted=key.role != "browser") if consenting else []
    passed_over = len(batch.events) - len(consenting)
    counts = Counter[str](fates) + Counter(without_consent=passed_over)
    for outcome, count in counts.items():
        metrics.EVENTS.labels(outcome).inc(count)
    receipt = Receipt(
        accepted=counts["accepted"] + counts["correction"],
        duplicates=counts["duplicate"],
        without_consent=passed_over,
        stored=not passed_over and not counts["conflict"],
    )
    if counts["correction"]:
        receipt["corrections"] = counts["correction"]
    if counts["conflict"]:
        receipt["refused"] = [row.id for (_, row), fate in zip(consenting, fates, strict=True) if fate == "conflict"]
    return receipt


def _row(
    engine: Engine, key: StoredKey, sender: Sender, reporter: Reporter, event: Event, now: datetime, field: str
) -> EventRow:
    if event.features:
        engine.snapshot.propensities.check(event.features, f"{field}.features")
    row = EventRow(
        id=event.id,
        type=event.type,
        at=now,
        received_at=now,
        session_id=event.session_id,
        visitor_id=event.visitor_id,
        customer_id=customer_of(key, event, now),
        decision_id=event.decision_id,
        value=event.worth,
        items=[vars(line) for line in event.items],
        features=folded(event.features),
        visitor_is_customer=event.visitor_is_customer,
        order_id=(event.order_id or event.id) if event.type in ORDER_TYPES else None,
        currency=event.currency,
        reporter=reporter,
        address_hash=sender.address_hash,
    )
    if reporter == "browser":
        row.caller = _checked_session(event, field)
        if event.decision_id and not was_given_to(event.decision_id, row.caller):
            row.decision_id = None
        if event.type == "refund":  # from a browser, it is only a word of the shop's own
            row.order_id = None
    elif event.at is not None:
        if event.at < EARLIEST:
            raise BadInput("An event's time must be after 1970.", f"{field}.at")
        row.at = min(event.at, now).astimezone(UTC)
    return row


def _checked_session(event: Event, field: str) -> str:
    """The session of a browser's event, unless the event says what a browser is not believed on."""
    if event.session_id is None:
        raise BadInput("An event from a browser key needs a session_id.", f"{field}.session_id")
    if event.type == "refund" and event.order_id:
        raise BadInput("A browser key cannot refund an order. Report refunds from your back end.", f"{field}.type")
    numbers = [event.worth or 0, *(line.quantity * (line.price or 1) for line in event.items)]
    if max(map(abs, numbers)) > MAX_BROWSER_AMOUNT:
        message = f"From a browser key, an amount may be {MAX_BROWSER_AMOUNT:,} at most. Report it from your back end."
        raise BadInput(message, f"{field}.value")
    # A line with a negative price is a discount, as long as the others outweigh it.
    lines = sum(line.quantity * (line.price or 0) for line in event.items)
    if event.type == "purchase" and min(numbers[0], lines, *(line.quantity for line in event.items)) < 0:
        raise BadInput("A browser key cannot report a return. Report refunds from your back end.", f"{field}.value")
    return event.session_id


async def _store_in_time(engine: Engine, events: Sequence[tuple[Event, EventRow]], *, trusted: bool) -> list[Fate]:
    """A commit that comes too late is still followed through, since the retry will be a duplicate and do nothing."""
    seconds = engine.deadline_seconds * DEADLINES_OF_PATIENCE
    storing = engine.follow_through(_store(engine, events, trusted, monotonic() + seconds))
    try:
        async with asyncio.timeout(seconds):
            return await asyncio.shield(storing)
    except TimeoutError:
        raise Unavailable("The database did not answer in time.") from None


async def _store(
    engine: Engine, events: Sequence[tuple[Event, EventRow]], trusted: bool, deadline: float
) -> list[Fate]:
    fates = await engine.journal.add_events([row for _, row in events], deadline)
    try:
        await _tell_hot_store(engine, events, fates, trusted)
    except Unavailable:
        if order_ids := {row.order_id for _, row in events if row.order_id}:
            await in_thread(missed_orders.add, engine.database, order_ids)
    return fates


async def _tell_hot_store(
    engine: Engine, events: Sequence[tuple[Event, EventRow]], fates: Sequence[Fate], trusted: bool
) -> None:
    changes, profiles, repeat_buyers = defaultdict[str, list[Change]](list), [], set()
    revised = set[str]()
    for (event, row), fate in zip(events, fates, strict=True):
        if fate == "accepted" and event.session_id:
            changes[event.session_id].append(change_by_event(event, row.customer_id, row.at.timestamp()))
        if row.order_id and (gives_back(row) or fate == "correction"):
            revised.add(row.order_id)
        elif row.customer_id and event.type == "purchase":
            if fate == "accepted":
                profiles.append(engine.profiles.add_purchase(row.customer_id, row.at, row.items))
            else:
                repeat_buyers.add(row.customer_id)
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
    if revised:
        await engine.profiles.forget_buyers_of(revised)
