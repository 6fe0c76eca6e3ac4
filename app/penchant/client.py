"""A small typed client for a shop's back end."""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NotRequired, Required, Self, TypedDict, Unpack

import httpx

from penchant.domain.decisions import Decision
from penchant.domain.events import Receipt
from penchant_models.errors import PenchantError
from penchant_models.values import Value


class Visit(TypedDict, total=False):
    visitor_id: str | None
    customer_id: str | None
    consent: bool
    features: Mapping[str, Value]
    increment: Mapping[str, int]


class Question(Visit, total=False):
    placement: str
    cart: Sequence[str]
    viewing: str
    exclude: Sequence[str]
    limit: int
    explain: bool


class Line(TypedDict):
    item: str
    quantity: NotRequired[float]
    price: NotRequired[float]


class Event(Visit, total=False):
    type: Required[str]
    id: str
    """Made up if left out. Give your own, such as the order's, so that sending it again counts once."""
    session_id: str
    decision_id: str
    items: Sequence[Line]
    value: float
    at: str
    """ISO 8601, with a zone."""


class Refused(PenchantError):
    """Penchant answered with a problem. At status 429 or 503, the same call can be made again."""

    def __init__(self, response: httpx.Response) -> None:
        is_problem = response.headers.get("content-type") == "application/problem+json"
        problem = response.json() if is_problem else {}
        super().__init__(problem.get("detail", f"HTTP {response.status_code}"), problem.get("field"))
        self.status = response.status_code


class Client:
    """Safe to share between threads. A server that cannot be reached raises `httpx.TransportError`."""

    def __init__(self, url: str, key: str, *, timeout_seconds: float = 2) -> None:
        self._http = httpx.Client(base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=timeout_seconds)

    def decide(self, session_id: str, **question: Unpack[Question]) -> Decision:
        decision: Decision = self._post("/v1/decide", {"session_id": session_id, **question})
        return decision

    def send(self, events: Iterable[Event]) -> Receipt:
        """Returns once the events are stored."""
        receipt: Receipt = self._post("/v1/events", {"events": [{"id": uuid.uuid4().hex, **event} for event in events]})
        return receipt

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _post(self, path: str, body: Mapping[str, object]) -> Any:
        response = self._http.post(path, json=body)
        if not response.is_success:
            raise Refused(response)
        return response.json()
