"""The outbox: messages for webhooks, written in the same transaction as what they tell of."""

import uuid
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

import orjson
from sqlalchemy import Column, Connection, Index, Integer, Table, Text, insert

from penchant.domain.webhooks import EventType
from penchant.storage.metadata import Moment, metadata
from penchant.storage.webhooks.registry import enabled

outbox = Table(
    "outbox",
    metadata,
    Column("id", Text, primary_key=True),
    Column("webhook_id", Text, nullable=False),
    Column("type", Text, nullable=False),
    Column("customer_id", Text, index=True),
    Column("body", Text, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("state", Text, nullable=False, default="queued"),
    Column("attempts", Integer, nullable=False, default=0),
    Column("due_at", Moment),
    Column("outcome", Text),
    Index("ix_outbox_due", "webhook_id", "due_at"),
    Index("ix_outbox_age", "webhook_id", "created_at"),
)
"""Only a queued message has a `due_at`. While a worker is sending it, that is the end of the worker's lease."""


class Announcement(NamedTuple):
    type: EventType
    data: Mapping[str, object]
    at: datetime


def announce(connection: Connection, type: EventType, data: Mapping[str, object], at: datetime) -> None:
    """Queues a message for each webhook that listens. One whose `data` has a `customer_id` is erased with them."""
    announce_all(connection, [Announcement(type, data, at)])


def announce_all(connection: Connection, announcements: Iterable[Announcement]) -> None:
    listening = enabled(connection)
    rows = [
        {
            "id": new_message_id(),
            "webhook_id": webhook.id,
            "type": type,
            "customer_id": data.get("customer_id"),
            "body": body_of(type, data, at),
            "created_at": at,
            "due_at": at,
        }
        for type, data, at in announcements
        for webhook in listening
        if webhook.wants(type, data.get("audience"))
    ]
    if rows:
        connection.execute(insert(outbox), rows)


def new_message_id() -> str:
    return f"msg_{uuid.uuid4().hex}"


def body_of(type: str, data: Mapping[str, object], at: datetime) -> str:
    return orjson.dumps({"type": type, "timestamp": at, "data": dict(data)}, option=orjson.OPT_UTC_Z).decode()
