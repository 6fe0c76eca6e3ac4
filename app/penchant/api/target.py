"""`/target/{key}/…`, the decision server for Adobe's SDKs. They send no credential, so the key is in the path."""

import logging
import re
from urllib.parse import unquote_plus

import orjson
from fastapi import APIRouter, Request, Response
from pydantic import TypeAdapter, ValidationError
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from penchant.api.access import Serving
from penchant.api.asgi import address_of, read_body
from penchant.api.online import MAX_BODY_BYTES, MAX_BROWSER_BODY_BYTES, Headers, cors_headers
from penchant.api.problems import RESPONSES, problem_response
from penchant.domain.errors import Forbidden
from penchant.domain.keys import StoredKey
from penchant.integrations.target.delivery import Delivery
from penchant.integrations.target.messages import DeliveryRequest, Reply
from penchant.integrations.target.on_device import rules_for
from penchant.serving.access import authenticate, check_origin
from penchant.serving.engine import Engine
from penchant_models.errors import BadInput, PenchantError

DELIVERY = "/target/{key}/rest/v1/delivery"
DELIVERY_PATH = re.compile(DELIVERY.format(key="([^/]+)") + "/?")
_SESSION_ID = re.compile(r"(?:^|&)sessionId=([^&]+)")
_PREFLIGHT = [
    (b"access-control-allow-methods", b"POST"),
    (b"access-control-allow-headers", b"content-type, x-exc-sdk, x-exc-sdk-version, x-request-id"),
    (b"access-control-max-age", b"7200"),
]
_parse = TypeAdapter(DeliveryRequest).validator.validate_json

log = logging.getLogger(__name__)
router = APIRouter(tags=["Adobe Target"], responses=RESPONSES)


async def deliver(engine: Engine, scope: Scope, receive: Receive, send: Send) -> int:
    """Answers a POST or its preflight as plain ASGI, like `/v1/decide`, and returns the status."""
    given = dict(scope["headers"])
    try:
        key = await _key(engine, scope, given)
        if scope["method"] == "OPTIONS":
            status, headers, body = 204, list(_PREFLIGHT), b""
        else:
            limit = MAX_BROWSER_BODY_BYTES if key.role == "browser" else MAX_BODY_BYTES
            body = await _answer(engine, key, scope, await read_body(receive, given.get(b"content-length"), limit))
            status, headers = (200, _json_headers(body)) if body else (204, [])
    except ClientDisconnect:
        return 499
    except Exception as error:
        status, headers, body = _refusal(error)
    if b"origin" in given:
        headers += cors_headers(engine, given[b"origin"].decode("latin-1"))
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
    return status


async def _answer(engine: Engine, key: StoredKey, scope: Scope, body: bytes) -> bytes:
    """Empty only for a beacon: the Python SDK raises on 204, and the Node SDK on 200 without a body."""
    request, session = _parse(body), _SESSION_ID.search(scope["query_string"].decode("latin-1"))
    if session is None:
        raise BadInput("The address needs ?sessionId=.", "sessionId")
    delivery = Delivery(engine, key, unquote_plus(session[1]), request)
    for _ in range(delivery.decisions - 1) if key.rate_limit or key.role == "browser" else ():
        engine.rates.count(key, address_of(scope))
    reply = await delivery.answer(body)
    return b"" if (context := request.get("context")) and context.get("beacon") else reply


@router.post(DELIVERY, name="delivery")
def _described(key: str, sessionId: str, request: DeliveryRequest) -> Reply:  # noqa: N803
    """Target's Delivery API. An mbox is a placement, and the mbox `penchant` is the whole decision."""
    raise NotImplementedError  # for the OpenAPI document: no request gets as far as this


@router.get("/target/{key}/rules.json")
async def on_device_rules(key: str, request: Request, engine: Serving) -> Response:
    """The rules by which Adobe's SDKs decide on the device."""
    given = dict(request.scope["headers"])
    rules = await rules_for(engine.snapshot, await _key(engine, request.scope, given))
    headers = {"ETag": rules.etag, "Cache-Control": "private, no-cache"}
    if rules.etag in request.headers.get("if-none-match", ""):
        response = Response(status_code=304, headers=headers)
    else:
        response = Response(rules.body, headers=headers, media_type="application/json")
    response.raw_headers += cors_headers(engine, request.headers.get("origin", ""))
    return response


async def _key(engine: Engine, scope: Scope, given: dict[bytes, bytes]) -> StoredKey:
    key = await authenticate(engine, scope["path"].split("/")[2], address_of(scope))
    if key.role == "admin":
        raise Forbidden("An admin key must not stand in an address. Use a server key, and rotate this one.")
    origin = given[b"origin"].decode("latin-1") if b"origin" in given else None
    if origin is not None or key.role == "browser":
        check_origin(key, origin, given.get(b"host", b"").decode("latin-1"))
    return key


def _refusal(error: Exception) -> tuple[int, Headers, bytes]:
    """A problem document that is also one of Target's errors, which have a `message` and say 400 for bad input."""
    if not isinstance(error, PenchantError | ValidationError):
        log.exception("A request failed.")
    response = problem_response(error)
    problem = orjson.loads(bytes(response.body))
    problem |= {"message": problem["detail"]} | (
        {"status": 400, "title": "Bad Request"} if problem["status"] == 422 else {}
    )
    body = orjson.dumps(problem)
    return problem["status"], [*_json_headers(body), *(h for h in response.raw_headers if h[0] == b"retry-after")], body


def _json_headers(body: bytes) -> Headers:
    return [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
