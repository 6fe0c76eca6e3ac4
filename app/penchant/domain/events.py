"""What a visitor did."""

from datetime import UTC, datetime
from typing import Annotated, NotRequired, Self

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BeforeValidator,
    Field,
    StrictBool,
    StringConstraints,
    model_validator,
)
from typing_extensions import TypedDict

from penchant.domain.decisions import MAX_ITEMS, Id, OptionalId, OptionalSessionId, Visit, names_nothing, null_means
from penchant.domain.money import Currency
from penchant_models.config import Strict

MAX_EVENTS = 1000
MAX_EVENT_TYPE = 64
MAX_AMOUNT = 1_000_000_000_000
MAX_BROWSER_AMOUNT = 100_000_000
"""Ample for an order in rupiah or dong."""
ORDER_TYPES = ("purchase", "refund")
_PEOPLE = frozenset({"session_id", "visitor_id", "customer_id"})

Amount = Annotated[float, Field(ge=-MAX_AMOUNT, le=MAX_AMOUNT)]
EventType = Annotated[
    str, StringConstraints(strip_whitespace=True, to_lower=True, max_length=MAX_EVENT_TYPE, pattern=r"^\w[\w .:-]*$")
]


class EventItem(Strict):
    item: Id
    quantity: Annotated[Amount, null_means(lambda: 1)] = 1
    """In a `cart` event, 0 takes the item out. In a purchase, less than 0 is a return."""
    price: Amount | None = None
    """The price of one."""


class Event(Visit):
    """One thing that a visitor did."""

    id: Id
    """Unique to the event, and the same on a retry: a repeated id counts once. By default it is the `order_id`."""
    type: EventType
    """`view`, `cart`, `display`, `click`, `purchase`, `refund` or the shop's own word."""
    session_id: OptionalSessionId = None
    """Required from a browser key. A back end may name only the visitor or the customer."""
    decision_id: OptionalId = None
    """The decision that the visitor acted on."""
    order_id: OptionalId = None
    """The order that a purchase or a refund is about, if that is not its `id`."""
    currency: Currency | None = None
    """That of a purchase's or a refund's amounts, if it is not the installation's."""
    items: Annotated[list[EventItem], Field(max_length=MAX_ITEMS, fail_fast=True), null_means(list)] = Field(
        default_factory=list
    )
    value: Amount | None = None
    """What the event was worth. If left out of a purchase, the sum of quantity × price; of a refund, all of it."""
    at: AwareDatetime | None = None
    """When it happened, if not just now. A browser's clock is not believed."""

    @model_validator(mode="before")
    @classmethod
    def _id_of_its_order(cls, sent: object) -> object:
        if isinstance(sent, dict) and sent.get("id") is None and "order_id" in sent:
            return sent | {"id": sent["order_id"]}
        return sent

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        # A guest's order may come with a customer_id of null, and is a sale all the same.
        needs_nobody = self.type == "refund" or (self.type == "purchase" and _PEOPLE & self.model_fields_set)
        if not (self.session_id or self.visitor_id or self.customer_id or self.customer_token or needs_nobody):
            raise ValueError("an event needs a session_id, a visitor_id or a customer_id")
        if self.type in ORDER_TYPES and not self.order_id and names_nothing(self.id):
            raise ValueError(f"{self.id!r} is no order's id")
        if self.currency and self.type not in ORDER_TYPES:
            raise ValueError("only a purchase or a refund has a currency")
        if self.type == "purchase" and abs(self.worth or 0) > MAX_AMOUNT:
            raise ValueError(f"its items may be worth {MAX_AMOUNT:,} at most")
        return self

    @property
    def worth(self) -> float | None:
        if self.value is not None or self.type != "purchase":
            return self.value
        amounts = [line.quantity * line.price for line in self.items if line.price is not None]
        return sum(amounts) if amounts else None


class EventBatch(Strict):
    """Events that are stored together or not at all."""

    events: list[Event] = Field(max_length=MAX_EVENTS, fail_fast=True)
    consent: StrictBool | None = None
    """For the events that do not say."""


class Receipt(TypedDict):
    """What became of a batch. `stored` is false if any event was refused, or passed over for lack of consent."""

    accepted: int
    duplicates: int
    without_consent: int
    stored: bool
    corrections: NotRequired[int]
    """Those of the accepted that replace an earlier purchase or refund of their id."""
    refused: NotRequired[list[str]]
    """The ids of events that are no orders, and repeat an earlier one's id and type with other content."""


def _in_utc(at: datetime) -> datetime:
    if not 1900 <= at.year < 3000:
        raise ValueError("a time must be between the years 1900 and 3000")
    return at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)


_Time = Annotated[datetime, AfterValidator(_in_utc)]
_Ids = Annotated[tuple[Id, ...], BeforeValidator(lambda ids: [ids] if isinstance(ids, str | int) else ids)]


class Voiding(Strict):
    """Which events to take out. An event must meet every condition that is given."""

    id: _Ids = Field((), title="ID", max_length=MAX_EVENTS)
    """An event's id."""
    order: _Ids = Field((), title="ID", max_length=MAX_EVENTS)
    """An order, with all its reports and refunds."""
    session: _Ids = Field((), title="ID", max_length=MAX_EVENTS)
    """A session."""
    visitor: _Ids = Field((), title="ID", max_length=MAX_EVENTS)
    """A visitor."""
    customer: _Ids = Field((), title="ID", max_length=MAX_EVENTS)
    """A customer."""
    since: _Time | None = None
    """Events that happened at this time or later. It is in UTC, unless it has a zone."""
    until: _Time | None = None
    """Events that happened before this time."""
    type: tuple[EventType, ...] = Field((), title="TYPE", max_length=MAX_EVENTS)
    """Only events of this type."""
    dry_run: bool = False
    """Show what would be taken out, and change nothing."""

    @property
    def conditions(self) -> list[str]:
        return [name for name, given in self if given and name != "dry_run"]

    @model_validator(mode="after")
    def _spares_the_rest(self) -> Self:
        if self.conditions in ([], ["type"]):
            raise ValueError("name an id, an order, a session, a visitor, a customer or a time")
        return self
