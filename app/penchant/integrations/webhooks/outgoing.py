"""Empties the outbox, on any number of workers. Each webhook has its own task, so a slow one delays no other."""

import asyncio
import logging
import random
from collections.abc import Sequence
from contextlib import aclosing
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from sqlalchemy import Row

from penchant.domain.errors import Unavailable
from penchant.domain.webhooks import StoredWebhook
from penchant.storage import revisions
from penchant.storage.batching import in_thread
from penchant.storage.database import Database
from penchant.storage.webhooks import deliveries
from penchant.storage.webhooks.deliveries import Attempt
from penchant.storage.webhooks.registry import webhooks

if TYPE_CHECKING:
    from penchant.integrations.webhooks.sender import Outcome, Sender

AT_ONCE = 16
REST_SECONDS = 0.03
"""Between batches, so that a backlog leaves most of the worker's time to its decisions."""
LOOK_SECONDS = 1
LEASE = timedelta(minutes=1)
RETRY_SECONDS = (5, 30, 300, 1800, *(hours * 3600 for hours in (2, 5, 10, 14, 20, 24)))
PAUSE_SECONDS, MAX_PAUSE_SECONDS = 2, 300
OVERLOADED = (None, 429, 502, 503, 504)
GONE = 410

log = logging.getLogger(__name__)


async def send_due(database: Database, networks: str) -> None:
    """Returns when nothing is due."""
    draining: dict[str, asyncio.Task[None]] = {}
    try:
        async with asyncio.TaskGroup() as tasks:
            while True:
                draining = {webhook_id: task for webhook_id, task in draining.items() if not task.done()}
                for webhook_id in await in_thread(_with_work, database):
                    if webhook_id not in draining:
                        draining[webhook_id] = tasks.create_task(_drain(database, networks, webhook_id))
                if not draining:
                    return
                await asyncio.wait(draining.values(), timeout=LOOK_SECONDS)
    except* Unavailable as errors:
        raise errors.exceptions[0] from None


async def _drain(database: Database, networks: str, webhook_id: str) -> None:
    async with aclosing(await in_thread(_sender, networks)) as sender:
        while leased := await in_thread(_lease, database, webhook_id):
            webhook, messages = leased
            outcomes = await sender.send(webhook, [(message.id, message.body) for message in messages])
            await in_thread(_record, database, webhook_id, messages, outcomes)
            waits = [max(PAUSE_SECONDS, one.retry_after_seconds) for one in outcomes if one.status in OVERLOADED]
            await asyncio.sleep(min(max(waits, default=REST_SECONDS), MAX_PAUSE_SECONDS))


def _sender(networks: str) -> "Sender":
    """In a thread, and only once there is something to send: an HTTP client takes long to import."""
    from penchant.integrations.webhooks.sender import Sender

    return Sender(networks, AT_ONCE)


def _with_work(database: Database) -> list[str]:
    with database.read() as connection:
        return deliveries.webhooks_with_work(connection, database.clock.now())


def _lease(database: Database, webhook_id: str) -> tuple[StoredWebhook, Sequence[Row[Any]]] | None:
    with database.write() as connection:
        webhook, now = webhooks.all(connection).get(webhook_id), database.clock.now()
        if webhook is None or webhook.disabled:
            deliveries.give_up(connection, webhook_id, "The webhook was disabled.")
            return None
        messages = deliveries.lease(connection, webhook_id, now, now + LEASE, AT_ONCE)
    return (webhook, messages) if messages else None


def _record(database: Database, webhook_id: str, messages: Sequence[Row[Any]], outcomes: Sequence["Outcome"]) -> None:
    now = database.clock.now()
    attempts = [_attempt(message, outcome, now) for message, outcome in zip(messages, outcomes, strict=True)]
    with database.write() as connection:
        if any(outcome.status == GONE for outcome in outcomes):
            revisions.bump(connection, "site")  # as every change of a webhook does, so that they take turns
            if webhook := webhooks.all(connection).get(webhook_id):
                webhooks.put(connection, webhook_id, webhook.model_copy(update={"disabled": "It answered 410 Gone."}))
                deliveries.give_up(connection, webhook_id, "The webhook was disabled.")
        deliveries.record(connection, attempts)
    if failed := [attempt for attempt in attempts if attempt.state == "failed"]:
        log.warning("Gave up on %d of the messages for webhook %s: %s", len(failed), webhook_id, failed[0].outcome)


def _attempt(message: Row[Any], outcome: "Outcome", now: datetime) -> Attempt:
    if outcome.delivered or outcome.status == GONE or message.attempts > len(RETRY_SECONDS):
        return Attempt(message.id, message.attempts, "delivered" if outcome.delivered else "failed", None, outcome.text)
    seconds = max(RETRY_SECONDS[message.attempts - 1] * random.uniform(0.8, 1.2), outcome.retry_after_seconds)
    return Attempt(message.id, message.attempts, "queued", now + timedelta(seconds=seconds), outcome.text)
