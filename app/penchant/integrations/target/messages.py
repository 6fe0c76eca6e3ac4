"""The parts of a Delivery API request that Penchant reads. The SDKs send much more, which is ignored.

Ids and values are checked when they become a decision request or an event, so they obey the same limits.
"""

from typing import Annotated, Any, Literal, Required, TypeAlias

from pydantic import Field, StringConstraints
from typing_extensions import TypedDict

from penchant.domain.events import MAX_EVENTS

GLOBAL_MBOX = "target-global-mbox"
PENCHANT_MBOX = "penchant"
MAX_MBOXES = 50
MAX_TOKENS = 50

Reply: TypeAlias = dict[str, Any]
"""JSON in Adobe's shape, on its way out."""
ShortId: TypeAlias = Annotated[str, Field(max_length=128, coerce_numbers_to_str=True)]


class CustomerId(TypedDict, total=False):
    id: ShortId | None
    integrationCode: ShortId | None
    authenticatedState: Literal["unknown", "authenticated", "logged_out"] | None


class Ids(TypedDict, total=False):
    tntId: ShortId | None
    thirdPartyId: ShortId | None
    marketingCloudVisitorId: ShortId | None
    customerIds: Annotated[list[CustomerId], Field(max_length=50, fail_fast=True)] | None


class Product(TypedDict, total=False):
    id: Any


class Order(TypedDict, total=False):
    id: Any
    total: Any
    purchasedProductIds: list[Any] | None


class Details(TypedDict, total=False):
    parameters: dict[str, Any] | None
    profileParameters: dict[str, Any] | None
    product: Product | None
    order: Order | None


class Mbox(Details, total=False):
    name: Required[Annotated[str, StringConstraints(max_length=250)]]
    index: Annotated[int, Field(ge=0, lt=2**31)] | None


class Slots(TypedDict, total=False):
    """What `execute` or `prefetch` asks for."""

    pageLoad: Details | None
    mboxes: Annotated[list[Mbox], Field(max_length=MAX_MBOXES, fail_fast=True)] | None


class NamedMbox(TypedDict, total=False):
    name: Annotated[str, StringConstraints(max_length=250)] | None


class Notification(Details, total=False):
    id: Required[Annotated[str, Field(min_length=1, max_length=200, coerce_numbers_to_str=True)]]
    type: Required[str]
    """`display` or `click`; from at.js's `trackEvent`, any event of the page."""
    mbox: NamedMbox | None
    timestamp: Required[Annotated[float, Field(ge=0, lt=2**48)]]
    impressionId: ShortId | None
    tokens: Annotated[list[str | None], Field(max_length=MAX_TOKENS, fail_fast=True)] | None


class Context(TypedDict, total=False):
    beacon: bool | None
    userAgent: str | None


class DeliveryRequest(TypedDict, total=False):
    requestId: ShortId | None
    id: Ids | None
    context: Context | None
    execute: Slots | None
    prefetch: Slots | None
    notifications: Annotated[list[Notification], Field(max_length=MAX_EVENTS, fail_fast=True)] | None
