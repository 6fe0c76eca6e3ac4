"""What a visitor did."""

from typing import Annotated, NotRequired, Self

from pydantic import AwareDatetime, Field, StrictBool, StringConstraints, model_validator
from typing_extensions import TypedDict

from penchant.domain.decisions import MAX_ITEMS, Id, OptionalId, Visit, null_means
from penchant.domain.money import Currency
from penchant_models.config import Strict

MAX_EVENTS = 1000
MAX_AMOUNT = 1_000_000_000_000
MAX_BROWSER_AMOUNT = 100_000_000
"""Ample for an order in rupiah or dong."""
ORDER_TYPES = ("purchase", "refund")

Amount = Annotated[float, Field(ge=-MAX_AMOUNT, le=MAX_AMOUNT)]
EventType = Annotated[
    str, StringConstraints(strip_whitespace=True, to_lower=True, max_length=64, pattern=r"^\w[\w .:-]*$")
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
    session_id: OptionalId = None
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
        if not (self.session_id or self.visitor_id or self.customer_id or self.customer_token or self.type == "refund"):
            raise ValueError("an event needs a session_id, a visitor_id or a customer_id")
        if self.currency and self.type not in ORDER_TYPES:
            raise ValueError("only a purchase or a refund has a currency")
        if self.type == "purchase" and abs(self.worth or 0) > MAX_AMOUNT:
            raise ValueError(f"its items may be worth {MAX_AMOUNT:,} at most")
        return self

    @property
    def worth(self) -> float | None:
        if self.value is not None or self.type != "purchase":
            return self.value
        return sum(line.quantity * line.price for line in self.items if line.price is not None)


class EventBatch(Strict):
    """Events that are stored together or not at all."""

    events: list[Event] = Field(max_length=MAX_EVENTS, fail_fast=True)
    consent: StrictBool | None = None
    """For the events that do not say."""


class Receipt(TypedDict):
    """What became of a batch. `stored` is false if any event was passed over for lack of consent."""

    accepted: int
    duplicates: int
    without_consent: int
    stored: bool
    corrections: NotRequired[int]
    """Those of the accepted that replace an earlier purchase or refund of their id."""
    refused: NotRequired[list[str]]
    """The ids of other events that repeat an earlier one's id and type with other content. The earlier one stands."""
