"""`/v1/decide`, its forms for a page and for Target, and `/v1/events`."""

from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar
from urllib.parse import parse_qs

import orjson
from fastapi import APIRouter, Response
from pydantic import BaseModel, ValidationError
from starlette.types import Scope

from penchant.api.access import BEARER
from penchant.api.asgi import address_of, bearer_in
from penchant.api.endpoint import Endpoint
from penchant.api.problems import RESPONSES
from penchant.domain.decisions import Decision, DecisionRequest, Page, PageRequest
from penchant.domain.errors import Forbidden
from penchant.domain.events import EventBatch, Receipt
from penchant.domain.keys import StoredKey
from penchant.domain.validation import first_complaint
from penchant.integrations.target.web_sdk import AttributeRequest, ProfileAttributes, decide_attributes
from penchant.serving.access import authenticate
from penchant.serving.decide import decide, decide_page
from penchant.serving.engine import Engine
from penchant.serving.events import record_events
from penchant.serving.senders import Sender
from penchant_models.errors import BadInput

Asked = TypeVar("Asked", bound=BaseModel)


class _Call(Endpoint, Generic[Asked]):
    def __init__(
        self, shape: type[Asked], act: Callable[[Engine, StoredKey, Asked, Sender], Awaitable[object]]
    ) -> None:
        shape.model_rebuild()
        self._parse, self._act = shape.__pydantic_validator__.validate_json, act

    async def key(self, engine: Engine, scope: Scope, authorization: bytes | None) -> StoredKey:
        if authorization is not None:
            return await authenticate(engine, bearer_in(authorization.decode("latin-1")), address_of(scope))
        in_address = parse_qs(scope["query_string"].decode("latin-1")).get("key", [""])[0]
        key = await authenticate(engine, in_address, address_of(scope))
        if key.role != "browser":
            raise Forbidden("Only a browser key may stand in an address. Send this one in the Authorization header.")
        return key

    async def answer(self, engine: Engine, key: StoredKey, sender: Sender, scope: Scope, body: bytes) -> bytes:
        return orjson.dumps(await self._act(engine, key, self._parse(body), sender))

    def refusal(self, error: Exception) -> Response:
        if isinstance(error, ValidationError) and error.errors()[0]["type"] == "extra_forbidden":
            field, fault = first_complaint(error)
            error = BadInput(f"{field}: {fault}. What the page knows of the visitor goes in `features`.", field)
        return super().refusal(error)


ENDPOINTS: dict[str, Endpoint] = {
    "/v1/decide": _Call(DecisionRequest, decide),
    "/v1/decide/page": _Call(PageRequest, decide_page),
    "/v1/decide/target": _Call(AttributeRequest, decide_attributes),
    "/v1/events": _Call(EventBatch, record_events),
}

described = APIRouter(tags=["Online"], dependencies=[BEARER], responses=RESPONSES)
"""The same calls for the OpenAPI document. No request gets as far as these."""


@described.post("/v1/decide", name="decide")
def _decide(request: DecisionRequest) -> Decision:
    """What should this visitor see now, and why? Features add to those that the session already has."""
    raise NotImplementedError


@described.post("/v1/decide/page", name="decide_page")
def _decide_page(page: PageRequest) -> Page:
    """Decides several slots at once, with one session update, and offers no item twice."""
    raise NotImplementedError


@described.post("/v1/decide/target", name="decide_for_target")
def _decide_for_target(request: AttributeRequest) -> ProfileAttributes:
    """A decision as attributes of an Adobe Target profile, under the names that pushed audiences test."""
    raise NotImplementedError


@described.post("/v1/events", name="send_events")
def _send_events(batch: EventBatch) -> Receipt:
    """What visitors did. A 200 means committed. A beacon, which can set no header, puts its browser key in `?key=`."""
    raise NotImplementedError
