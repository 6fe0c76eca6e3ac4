"""Orders and notifications, as events."""

import asyncio
from collections.abc import Iterator, Sequence
from hashlib import blake2s
from typing import Any

from penchant.domain.decisions import MAX_ID
from penchant.domain.events import MAX_EVENTS, Event, EventBatch
from penchant.domain.keys import StoredKey
from penchant.integrations.target import on_device
from penchant.integrations.target.displays import device_decision, store
from penchant.integrations.target.messages import Details, Notification
from penchant.integrations.target.parameters import Caller, checked, features_of, product_of
from penchant.integrations.target.tokens import read_token
from penchant.serving.engine import Engine
from penchant.serving.events import record_events
from penchant.serving.journal import Decided
from penchant.serving.senders import Sender
from penchant_models.errors import BadInput


async def record(
    engine: Engine,
    key: StoredKey,
    sender: Sender,
    caller: Caller,
    request_id: str,
    orders: Sequence[tuple[str, Details]],
    notifications: Sequence[Notification],
) -> None:
    """Every id comes from the request, so a repeat counts once. `orders` are mboxes, each with its place."""
    tokens = [[token for token in one.get("tokens") or () if token] or [""] for one in notifications]
    if len(orders) + sum(map(len, tokens)) > MAX_EVENTS:
        raise BadInput(f"A call may report {MAX_EVENTS:,} events, of which each token is one.", "notifications")
    events = [event for where, one in orders for event in _purchase(one, caller, None, request_id, where)]
    decided = list[Decided]()
    for place, (notification, own) in enumerate(zip(notifications, tokens, strict=True)):
        where = f"notifications[{place}]"
        for number, token in enumerate(own):
            decision_id, whose = read_token(key, token, caller)
            if token.startswith(on_device.PREFIX):  # the rules give one only to a visitor who consents
                whose = caller._replace(consent=caller.consent is not False)
            event = checked(Event, _fields(notification, number, whose, decision_id), where)
            if token.startswith(on_device.PREFIX) and event.type == "display" and event.consent and not sender.crawler:
                for decision_id, entry in await device_decision(engine, key, sender, token, notification, event):
                    event = event.model_copy(update={"decision_id": decision_id})
                    decided.append(entry)
            events.append(event)
            if number == 0:
                events += _purchase(notification, whose, event.decision_id, notification["id"], where)
    for event in events if decided else ():
        engine.snapshot.propensities.check(event.features)
    # An experiment counts what follows the enrolment, so that is written first.
    await asyncio.gather(*(store(engine, entry) for entry in decided))
    await record_events(engine, key, checked(EventBatch, {"events": events}, "notifications"), sender)


def _fields(notification: Notification, number: int, caller: Caller, decision_id: str | None) -> dict[str, Any]:
    """The event for the token at `number`. A display is known by its impression, if it names one."""
    event_id = notification["id"]
    if notification["type"] == "display" and (impression := notification.get("impressionId")):
        event_id = _derived(impression, *(token or "" for token in notification.get("tokens") or [event_id]))
    item = product_of(notification)
    return {
        **caller._asdict(),
        "id": _derived(event_id, str(number)) if number else event_id,
        "type": notification["type"],
        "decision_id": decision_id,
        "features": features_of(notification),
        "items": [{"item": item}] if item else [],
    }


def _purchase(details: Details, caller: Caller, decision_id: str | None, call_id: str, where: str) -> Iterator[Event]:
    """Its id is the order's own, so that a reloaded page counts once, and so does a back end that reports it too."""
    order = details.get("order")
    if not order or all(value in (None, "", []) for value in order.values()):
        return
    order_id = order.get("id") or _derived(call_id, str(caller.session_id), where)
    fields = {
        **caller._asdict(),
        "id": _derived(order_id) if isinstance(order_id, str) and len(order_id) > MAX_ID else order_id,
        "type": "purchase",
        "decision_id": decision_id,
        "value": order.get("total"),
        "items": [{"item": item} for item in order.get("purchasedProductIds") or () if item != ""],
    }
    yield checked(Event, fields, f"{where}.order")


def _derived(*parts: str) -> str:
    return blake2s("\n".join(parts).encode(), digest_size=16).hexdigest()
