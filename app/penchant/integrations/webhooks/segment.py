"""Segment's webhook destinations, classic and Actions."""

import hmac
from datetime import datetime
from hashlib import sha256
from typing import Annotated, Any

import orjson
from pydantic import AliasChoices, BaseModel, BeforeValidator, Field

from penchant.domain.decisions import MAX_ID, MAX_ITEMS, Id, OptionalId
from penchant.domain.events import Amount, Event, EventItem
from penchant.domain.money import Currency
from penchant.integrations.ignored import PassedOver
from penchant.integrations.webhooks.news import Deletion, Fact, Foreign, Found, Report, Time, membership, traits
from penchant_models.errors import BadInput
from penchant_models.values import as_number, fold

_AUDIENCE_EVENTS = {"audienceentered": True, "audienceexited": False}
_MEMBERSHIPS = ("audience", "journey_step")
_ORDER_EVENTS = {
    name: meaning
    for meaning, words in {
        "purchase": ["completed"],
        "refund": ["refunded"],
        "cancellation": ["cancelled", "canceled"],
    }.items()
    for word in words
    for name in (f"order{word}", f"{word}order")
}
"""Names without case, spaces or underscores. The first version of Segment's specification put the verb first."""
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


class _Computed(Foreign):
    """An identify or a track call, which Engage may have made."""

    traits: dict[str, Any] | None = None
    properties: dict[str, Any] | None = None
    context: _Context | None = None

    def key_of(self, *classes: str) -> str | None:
        computed = self.context.personas if self.context else None
        return computed.computation_key if computed and computed.computation_class in classes else None


class _Audience(BaseModel, defer_build=True):
    audience_key: Id


class _AudienceChange(Foreign):
    properties: _Audience


class _Product(BaseModel, defer_build=True):
    product_id: OptionalId = Field(None, validation_alias=AliasChoices("product_id", "productId"))
    sku: OptionalId = None
    id: OptionalId = None
    quantity: _Number = None
    price: _Number = None


class _Order(BaseModel, defer_build=True):
    order_id: OptionalId = Field(None, validation_alias=AliasChoices("order_id", "orderId"))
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
            if (item := product.product_id or product.sku or product.id)
        ]


class _OrderEvent(Foreign):
    message_id: OptionalId = None
    anonymous_id: OptionalId = None
    properties: _Order = Field(default_factory=_Order)


def is_signed(secret: str | None, body: bytes, signature: str) -> bool:
    """The signature must cover the whole body. One of a batch's first message would let anyone add to the batch."""
    expected = hmac.digest(secret.encode(), body, "sha1").hex() if secret else None
    return expected is not None and hmac.compare_digest(expected.encode(), signature.lower().encode())


def translate(now: datetime, sent: dict[str, Any], *, may_erase: bool) -> Found:
    message = _Message.model_validate(sent)
    # A device's clock may run ahead. Unlike `now`, the time at which Segment got the message is the same on a retry.
    at = min(message.timestamp or now, message.received_at or now, now)
    kind, customer_id = fold(message.type), message.user_id
    event = fold(message.event or "").replace(" ", "").replace("_", "")
    if kind == "delete":
        if customer_id is None:
            raise BadInput("A delete needs a userId.", "userId")
        if not may_erase:
            raise BadInput("A server key cannot erase. Sign a delete with the shared secret.", "type")
        return [Deletion(customer_id, at)]
    if kind == "track" and (meaning := _ORDER_EVENTS.get(event)):
        if meaning != "purchase":
            return [_refund(sent, at, is_whole=meaning == "cancellation")]
        return _purchase(sent, customer_id, at) or [PassedOver("no_customer", message.event)]
    if kind not in ("identify", "track"):
        return [PassedOver("other_type", kind)]
    facts = _identified(_Computed.model_validate(sent), at) if kind == "identify" else _tracked(sent, event, at)
    if kind == "track" and not facts:
        return [PassedOver("other_event", message.event)]
    return [Report(customer_id, facts) if customer_id else PassedOver("no_customer", message.event or kind)]


def _identified(call: _Computed, at: datetime) -> list[Fact]:
    """An audience comes as a trait that is true or false, and only the context tells the two apart."""
    values, audience, memberships = dict(call.traits or {}), call.key_of(*_MEMBERSHIPS), []
    if audience and isinstance(values.get(audience), bool):
        memberships.append(membership(audience, values.pop(audience), at))
    return [*memberships, *traits(values, at)]


def _tracked(sent: dict[str, Any], event: str, at: datetime) -> list[Fact]:
    """Engage's events can be renamed, so they are known by their context, or by the key among their properties."""
    call = _Computed.model_validate(sent)
    values = call.properties or {}
    audience = call.key_of(*_MEMBERSHIPS) or values.get("audience_key")
    if isinstance(audience, str) and 0 < len(audience) <= MAX_ID and isinstance(values.get(audience), bool):
        return [membership(audience, values[audience], at)] if audience.isprintable() else []
    if event in _AUDIENCE_EVENTS:
        return [membership(_AudienceChange.model_validate(sent).properties.audience_key, _AUDIENCE_EVENTS[event], at)]
    trait = call.key_of("trait")
    return list(traits({trait: values[trait]}, at)) if trait and trait in values else []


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
