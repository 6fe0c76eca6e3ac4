"""What the client sends, for type checkers. The fields are those of the HTTP API."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any, NotRequired, Required, TypedDict

from penchant_models.values import Value


class Visit(TypedDict, total=False):
    visitor_id: str | None
    customer_id: str | None
    consent: bool
    features: Mapping[str, Value]
    increment: Mapping[str, int]


class Offering(TypedDict, total=False):
    exclude: Sequence[str]
    limit: int
    candidates: Sequence[str]
    filter: Mapping[str, Any]
    max_per_category: int


class Slot(Offering, total=False):
    placement: str


class PageQuestion(Visit, Offering, total=False):
    cart: Sequence[str]
    viewing: str
    explain: bool


class Question(PageQuestion, Slot): ...


class Line(TypedDict):
    item: str
    quantity: NotRequired[float]
    price: NotRequired[float | Decimal]


class Event(Visit, total=False):
    type: Required[str]
    id: str
    """By default the `order_id`, or else made up. Give your own, so that sending it again later counts once."""
    order_id: str
    session_id: str
    decision_id: str
    items: Sequence[Line]
    value: float | Decimal
    currency: str
    at: datetime | str
    """With a zone. Text is ISO 8601."""
