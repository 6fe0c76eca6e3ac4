"""Orders and notifications, as events."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2s
from typing import Any

from penchant.domain.decisions import MAX_ID, DecisionRequest
from penchant.domain.events import MAX_EVENT_TYPE, MAX_EVENTS, Event, EventBatch
from penchant.domain.keys import StoredKey
from penchant.integrations.ignored import PassedOver, count_ignored
from penchant.integrations.target import on_device
from penchant.integrations.target.displays import device_decision, store
from penchant.integrations.target.messages import Details, Notification
from penchant.integrations.target.parameters import Caller, checked
from penchant.integrations.target.tokens import read_token
from penchant.integrations.target.values import Values
from penchant.serving.access import consent_of
from penchant.serving.engine import Engine
from penchant.serving.events import record_events
from penchant.serving.journal import Decided
from penchant.serving.senders import Sender
from penchant.storage.batching import in_thread
from penchant.storage.decisions import latest_in_session
from penchant_models.errors import BadInput


@dataclass(frozen=True)
class Reports:
    """What one call reports. Every id comes from the request, so a repeat counts once."""

    engine: Engine
    key: StoredKey
    sender: Sender
    caller: Caller
    values: Values
    is_beacon: bool

    async def record(
        self, request_id: str, orders: Sequence[tuple[str, Details]], notifications: Sequence[Notification]
    ) -> None:
        """`orders` are mboxes, each with its place in the request."""
        engine, key = self.engine, self.key
        tokens = [[token for token in one.get("tokens") or () if token] or [""] for one in notifications]
        if len(orders) + sum(map(len, tokens)) > MAX_EVENTS:
            raise BadInput(f"A call may report {MAX_EVENTS:,} events, of which each token is one.", "notifications")
        events = [event for where, one in orders for event in self._purchase(one, self.caller, None, request_id, where)]
        decided = list[Decided]()
        tracks = [not own[0] and bool(_mbox_of(one)) for one, own in zip(notifications, tokens, strict=True)]
        latest = await in_thread(self._latest) if any(tracks) and consent_of(key, self.caller.consent) else {}
        for place, (notification, own) in enumerate(zip(notifications, tokens, strict=True)):
            where = f"notifications[{place}]"
            if tracks[place]:
                events += self._tracked(notification, latest, where)
            else:
                events += await self._by_token(notification, own, decided, where)
        # An experiment counts what follows the enrolment, so that is written first.
        await asyncio.gather(*(store(engine, entry) for entry in decided))
        await record_events(engine, key, checked(EventBatch, {"events": events}, "notifications"), self.sender)
        dropped = [one for one in events if one.type == "purchase" and one.consent is None]
        if dropped and not consent_of(key, None):
            count_ignored(engine.hot, "target", [PassedOver("no_consent")] * len(dropped))

    async def _by_token(
        self, notification: Notification, tokens: list[str], decided: list[Decided], where: str
    ) -> list[Event]:
        """An event for each token. The decisions that the device made are added to `decided`."""
        if notification["type"] not in ("display", "click"):
            raise BadInput(f"{where}: type: it must be display or click.", f"{where}.type")
        engine, key, sender, events = self.engine, self.key, self.sender, []
        for number, token in enumerate(tokens):
            decision_id, whose = read_token(key, token, self.caller)
            if is_device := token.startswith(on_device.PREFIX):  # the rules give one only to a visitor who consents
                whose = self.caller._replace(consent=self.caller.consent is not False)
            event = checked(Event, self._fields(notification, number, whose, decision_id), where)
            if is_device and event.type == "display" and event.consent and not sender.crawler:
                for decision_id, entry in await device_decision(engine, key, sender, token, notification, event):
                    event = event.model_copy(update={"decision_id": decision_id})
                    decided.append(entry)
            events.append(event)
            if number == 0:
                events += self._purchase(notification, whose, event.decision_id, notification["id"], where)
        return events

    def _tracked(self, notification: Notification, latest: dict[str | None, str], where: str) -> list[Event]:
        """at.js's `trackEvent`: a beacon with a name and no token, which calls itself a display unless told otherwise.

        Under a placement's name it is a click on that placement. Any other name is the event's type.
        """
        name = _mbox_of(notification)
        if name in self.engine.snapshot.placements:
            kind = "display" if notification["type"] == "display" and not self.is_beacon else "click"
            decision_id = credited = latest.get(name)
        else:
            kind, credited = _as_type(name), None
            decision_id = max((one for placement, one in latest.items() if placement), default=latest.get(None))
        purchases = list(self._purchase(notification, self.caller, credited, notification["id"], where))
        if purchases and kind == "purchase":
            return purchases
        fields = self._fields(notification, 0, self.caller, decision_id) | {"type": kind}
        return [checked(Event, fields, where), *purchases]

    def _latest(self) -> dict[str | None, str]:
        asked = checked(DecisionRequest, {"session_id": self.caller.session_id}, "sessionId")  # for its spelling
        with self.engine.database.read() as connection:
            return latest_in_session(connection, asked.session_id)

    def _fields(
        self, notification: Notification, number: int, whose: Caller, decision_id: str | None
    ) -> dict[str, Any]:
        """The event for the token at `number`. A display is known by its impression, if it names one."""
        event_id = notification["id"]
        if notification["type"] == "display" and (impression := notification.get("impressionId")):
            event_id = _derived(impression, *(token or "" for token in notification.get("tokens") or [event_id]))
        item = self.values.product(notification)
        return {
            **whose._asdict(),
            "id": _derived(event_id, str(number)) if number else event_id,
            "type": notification["type"],
            "decision_id": decision_id,
            "features": self.values.features(notification),
            "items": [{"item": item}] if item else [],
        }

    def _purchase(
        self, details: Details, whose: Caller, decision_id: str | None, call_id: str, where: str
    ) -> Iterator[Event]:
        """Its id is the order's own, so that a reloaded page counts once, and so does a back end's report of it."""
        order = details.get("order")
        if not order or all(value in (None, "", []) for value in order.values()):
            return
        order_id = order.get("id") or _derived(call_id, str(whose.session_id), where)
        items = self.values.items("purchasedProductIds", order.get("purchasedProductIds") or [])
        fields = {
            **whose._asdict(),
            "id": _derived(order_id) if isinstance(order_id, str) and len(order_id) > MAX_ID else order_id,
            "type": "purchase",
            "decision_id": decision_id,
            "value": order.get("total"),
            "items": [{"item": item} for item in items],
        }
        yield checked(Event, fields, f"{where}.order")


def _mbox_of(notification: Notification) -> str:
    return (notification.get("mbox") or {}).get("name") or ""


def _as_type(name: str) -> str:
    """The name with a hyphen for each sign that an event's type cannot hold."""
    plain = "".join(sign if sign.isalpha() or sign in "0123456789_ .:-" else "-" for sign in name.lower())
    return plain.strip(" .:-")[:MAX_EVENT_TYPE] or "tracked"


def _derived(*parts: str) -> str:
    return blake2s("\n".join(parts).encode(), digest_size=16).hexdigest()
