"""Segment's webhook destination."""

import hmac
from datetime import datetime
from hashlib import sha256
from typing import Annotated, Any

import orjson
from pydantic import BaseModel, BeforeValidator, Field

from penchant.domain.decisions import MAX_ITEMS, Id, OptionalId
from penchant.domain.errors import Forbidden, Unauthorized
from penchant.domain.events import Amount, Event, EventItem
from penchant.domain.money import Currency
from penchant.integrations.webhooks.news import Deletion, Foreign, Report, Time, membership, traits
from penchant_models.errors import BadInput
from penchant_models.values import as_number, fold

_AUDIENCE_EVENTS = {"audience entered": True, "audience exited": False}
_Number = Annotated[Amount | None, BeforeValidator(as_number)]


class _Computation(BaseModel, defer_build=True):
    computation_class: str | None = None
    computation_key: Id | None = None


class _Context(Foreign):
    personas: _Computation | None = None


class _Message(Foreign):
    type: str
    user_id: OptionalId = None
    timestamp: Time | None = None
    received_at: Time | None = None
    event: str | None = None


class _Identify(Foreign):
    traits: dict[str, Any] | None = None
    context: _Context | None = None


class _Audience(BaseModel, defer_build=True):
    audience_key: Id


class _AudienceChange(Foreign):
    properties: _Audience


class _Product(BaseModel, defer_build=True):
    product_id: OptionalId = None
    sku: OptionalId = None
    quantity: _Number = None
    price: _Number = None


class _Order(BaseModel, defer_build=True):
    order_id: OptionalId = None
    revenue: _Number = None
    total: _Number = None
    currency: Annotated[Currency | None, BeforeValidator(lambda code: code or None)] = None
    products: list[_Product] | None = Field(None, max_length=MAX_ITEMS)

    @property
    def worth(self) -> float | None:
        return self.total if self.revenue is None else self.revenue

    @property
    def items(self) -> list[EventItem]:
        return [
            EventItem(item=item, quantity=1 if product.quantity is None else product.quantity, price=product.price)
            for product in self.products or ()
            if (item := product.product_id or product.sku)
        ]


class _OrderEvent(Foreign):
    message_id: OptionalId = None
    anonymous_id: OptionalId = None
    properties: _Order = Field(default_factory=_Order)


def check_signature(secret: str | None, body: bytes, signature: str) -> None:
    """The signature must cover the whole body. One of a batch's first message would let anyone add to the batch."""
    if not secret:
        raise Forbidden("Set PENCHANT_SEGMENT_SECRET to the shared secret of the Segment destination.")
    if not hmac.compare_digest(hmac.digest(secret.encode(), body, "sha1").hex().encode(), signature.lower().encode()):
        raise Unauthorized("X-Signature must be the hexadecimal HMAC-SHA1 of the whole body, under the shared secret.")


def translate(now: datetime, sent: dict[str, Any]) -> list[Report] | list[Event] | list[Deletion]:
    message = _Message.model_validate(sent)
    # A device's clock may run ahead. Unlike `now`, the time at which Segment got the message is the same on a retry.
    at = min(message.timestamp or now, message.received_at or now, now)
    kind, event, customer_id = fold(message.type), fold(message.event or ""), message.user_id
    if kind == "track" and event == "order completed":
        return _purchase(sent, customer_id, at)
    if kind == "track" and event in ("order refunded", "order cancelled"):
        return [_refund(sent, at, is_whole=event == "order cancelled")]
    if kind == "delete":
        if customer_id is None:
            raise BadInput("A delete needs a userId.", "userId")
        return [Deletion(customer_id, at)]
    if customer_id and kind == "identify":
        return [_identified(_Identify.model_validate(sent), customer_id, at)]
    if customer_id and kind == "track" and event in _AUDIENCE_EVENTS:
        audience = _AudienceChange.model_validate(sent).properties.audience_key
        return [Report(customer_id, [membership(audience, _AUDIENCE_EVENTS[event], at)])]
    return []


def _identified(call: _Identify, customer_id: str, at: datetime) -> Report:
    """An audience comes as a trait that is true or false, and only the context tells the two apart."""
    values, computed = dict(call.traits or {}), call.context.personas if call.context else None
    audience = computed.computation_key if computed and computed.computation_class == "audience" else None
    memberships = []
    if audience and isinstance(values.get(audience), bool):
        memberships.append(membership(audience, values.pop(audience), at))
    return Report(customer_id, [*memberships, *traits(values, at)])


def _purchase(sent: dict[str, Any], customer_id: str | None, at: datetime) -> list[Event]:
    """Its id is the order's own, so that an order that the back end reports too counts once."""
    call = _OrderEvent.model_validate(sent)
    order = call.properties
    event = Event(
        id=order.order_id or _id_of(call, sent),
        type="purchase",
        customer_id=customer_id,
        visitor_id=None if customer_id else call.anonymous_id,  # a customer's own last visitor is the better guess
        items=order.items,
        value=order.worth,
        currency=order.currency,
        at=at,
    )
    return [event] if sent.get("userId") or sent.get("anonymousId") else []


def _refund(sent: dict[str, Any], at: datetime, *, is_whole: bool) -> Event:
    call = _OrderEvent.model_validate(sent)
    order = call.properties
    if order.order_id is None:
        raise BadInput("A refund needs its order's id.", "properties.order_id")
    refund = Event(id=_id_of(call, sent), type="refund", order_id=order.order_id, at=at)
    part = {"items": order.items, "value": order.worth, "currency": order.currency}
    return refund if is_whole else refund.model_copy(update=part)


def _id_of(call: _OrderEvent, sent: dict[str, Any]) -> str:
    return call.message_id or sha256(orjson.dumps(sent, option=orjson.OPT_SORT_KEYS)).hexdigest()
