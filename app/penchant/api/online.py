"""`/v1/decide` and `/v1/events`, as plain ASGI: an ordinary FastAPI route would cost as much as the decision."""

import logging
from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar
from urllib.parse import parse_qs

import orjson
from fastapi import APIRouter
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from penchant.api.access import BEARER
from penchant.api.asgi import address_of, bearer_in, read_body
from penchant.api.problems import RESPONSES, problem_response
from penchant.domain.decisions import Decision, DecisionRequest
from penchant.domain.errors import Forbidden
from penchant.domain.events import EventBatch, Receipt
from penchant.domain.keys import StoredKey
from penchant.serving.access import authenticate, check_origin
from penchant.serving.decide import decide
from penchant.serving.engine import Engine
from penchant.serving.events import record_events
from penchant_models.errors import PenchantError

MAX_BODY_BYTES = 1024 * 1024
MAX_BROWSER_BODY_BYTES = 64 * 1024
"""What `navigator.sendBeacon` allows."""

Asked = TypeVar("Asked", bound=BaseModel)
Headers = list[tuple[bytes, bytes]]
log = logging.getLogger(__name__)

_JSON = (b"content-type", b"application/json")
_PREFLIGHT = [
    (b"access-control-allow-methods", b"POST"),
    (b"access-control-allow-headers", b"authorization, content-type"),
    (b"access-control-max-age", b"7200"),
]


class Endpoint(Generic[Asked]):
    """Takes JSON under any content type, since a beacon sends `text/plain`."""

    def __init__(self, shape: type[Asked], answer: Callable[[Engine, StoredKey, Asked], Awaitable[object]]) -> None:
        shape.model_rebuild()
        self._parse, self._answer = shape.__pydantic_validator__.validate_json, answer

    async def __call__(self, engine: Engine, scope: Scope, receive: Receive, send: Send) -> int:
        """Answers a POST or its preflight, and returns the status."""
        given = dict(scope["headers"])
        origin = given[b"origin"].decode("latin-1") if b"origin" in given else None
        try:
            if scope["method"] == "OPTIONS":
                await _check_preflight(engine, origin)
                status, headers, body = 204, list(_PREFLIGHT), b""
            else:
                key = await _key(engine, scope, given, origin)
                limit = MAX_BROWSER_BODY_BYTES if key.role == "browser" else MAX_BODY_BYTES
                asked = self._parse(await read_body(receive, given.get(b"content-length"), limit))
                body = orjson.dumps(await self._answer(engine, key, asked))
                status, headers = 200, [_JSON, (b"content-length", b"%d" % len(body))]
        except ClientDisconnect:
            return 499
        except Exception as error:
            if not isinstance(error, PenchantError | ValidationError):
                log.exception("A request failed.")
            problem = problem_response(error)
            status, headers, body = problem.status_code, problem.raw_headers, bytes(problem.body)
        if origin is not None:
            headers += cors_headers(engine, origin)
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})
        return status


def cors_headers(engine: Engine, origin: str) -> Headers:
    """Lets a page read the reply, a refusal too, if some browser key lists its origin."""
    if engine.watcher.snapshot is None or origin not in engine.snapshot.origins:
        return [(b"vary", b"Origin")]
    return [
        (b"vary", b"Origin"),
        (b"access-control-allow-origin", origin.encode()),
        (b"access-control-allow-credentials", b"true"),  # a beacon always asks with them; no cookie is read
        (b"access-control-expose-headers", b"retry-after"),
    ]


async def _check_preflight(engine: Engine, origin: str | None) -> None:
    if origin not in engine.snapshot.origins:
        await engine.watcher.catch_up_for_stranger()
    if origin not in engine.snapshot.origins:
        raise Forbidden("No browser key lists this origin.")


async def _key(engine: Engine, scope: Scope, given: dict[bytes, bytes], origin: str | None) -> StoredKey:
    if b"authorization" in given:
        key = await authenticate(engine, bearer_in(given[b"authorization"].decode("latin-1")), address_of(scope))
    else:
        in_address = parse_qs(scope["query_string"].decode("latin-1")).get("key", [""])[0]
        key = await authenticate(engine, in_address, address_of(scope))
        if key.role != "browser":
            raise Forbidden("Only a browser key may stand in an address. Send this one in the Authorization header.")
    if origin is not None or key.role == "browser":
        check_origin(key, origin, given.get(b"host", b"").decode("latin-1"))
    return key


ENDPOINTS: dict[str, Endpoint[Any]] = {
    "/v1/decide": Endpoint(DecisionRequest, decide),
    "/v1/events": Endpoint(EventBatch, record_events),
}

described = APIRouter(tags=["Online"], dependencies=[BEARER], responses=RESPONSES)
"""The same two for the OpenAPI document. No request gets as far as these."""


@described.post("/v1/decide", name="decide")
def _decide(request: DecisionRequest) -> Decision:
    """What should this visitor see now, and why? Features add to those that the session already has."""
    raise NotImplementedError


@described.post("/v1/events", name="send_events")
def _send_events(batch: EventBatch) -> Receipt:
    """What visitors did. A 200 means committed. A beacon, which can set no header, puts its browser key in `?key=`."""
    raise NotImplementedError
