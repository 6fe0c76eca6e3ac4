"""`/target/{key}/…`, the decision server for Adobe's SDKs. They send no credential, so the key is in the path."""

import re
from urllib.parse import unquote_plus

import orjson
from fastapi import APIRouter, Request, Response
from pydantic import TypeAdapter
from starlette.types import Scope

from penchant.api.access import Serving
from penchant.api.asgi import address_of
from penchant.api.endpoint import Endpoint, cors_headers
from penchant.api.problems import RESPONSES, problem_response
from penchant.domain.errors import Forbidden
from penchant.domain.keys import StoredKey
from penchant.integrations.target.delivery import Delivery
from penchant.integrations.target.messages import DeliveryRequest, Reply
from penchant.integrations.target.on_device import rules_for
from penchant.serving.access import authenticate, check_origin
from penchant.serving.engine import Engine
from penchant.serving.senders import Sender
from penchant_models.errors import BadInput

DELIVERY = "/target/{key}/rest/v1/delivery"
DELIVERY_PATH = re.compile(DELIVERY.format(key="([^/]+)") + "/?")

_SESSION_ID = re.compile(r"(?:^|&)sessionId=([^&]+)")
_parse = TypeAdapter(DeliveryRequest).validator.validate_json

router = APIRouter(tags=["Adobe Target"], responses=RESPONSES)


class _DeliveryApi(Endpoint):
    async def key(self, engine: Engine, scope: Scope, authorization: bytes | None = None) -> StoredKey:
        key = await authenticate(engine, scope["path"].split("/")[2], address_of(scope))
        if key.role == "admin":
            raise Forbidden("An admin key must not stand in an address. Use a server key, and rotate this one.")
        return key

    async def answer(self, engine: Engine, key: StoredKey, sender: Sender, scope: Scope, body: bytes) -> bytes:
        request, session = _parse(body), _SESSION_ID.search(scope["query_string"].decode("latin-1"))
        if session is None:
            raise BadInput("The address needs ?sessionId=.", "sessionId")
        delivery = Delivery(engine, key, sender, unquote_plus(session[1]), request)
        for _ in range(delivery.decisions - 1):
            engine.rates.count(key, address_of(scope))
        return await delivery.answer(body)

    def refusal(self, error: Exception) -> Response:
        """A problem document that is also one of Target's errors, which have a `message` and say 400 for bad input."""
        response = problem_response(error)
        problem = orjson.loads(bytes(response.body))
        problem["message"] = problem["detail"]
        if problem["status"] == 422:
            problem |= {"status": 400, "title": "Bad Request"}
        headers = {name: value for name, value in response.headers.items() if name == "retry-after"}
        return Response(orjson.dumps(problem), problem["status"], headers, "application/json")


deliver = _DeliveryApi()


@router.post(DELIVERY, name="delivery")
def _described(key: str, sessionId: str, request: DeliveryRequest) -> Reply:  # noqa: N803
    """Target's Delivery API. An mbox is a placement, and the mbox `penchant` is the whole decision."""
    raise NotImplementedError  # for the OpenAPI document: no request gets as far as this


@router.get("/target/{key}/rules.json")
async def on_device_rules(key: str, request: Request, engine: Serving) -> Response:
    """The rules by which Adobe's SDKs decide on the device."""
    caller = await deliver.key(engine, request.scope)
    check_origin(caller, request.headers.get("origin"), request.headers.get("host", ""))
    rules = await rules_for(engine.snapshot, caller)
    headers = {"ETag": rules.etag, "Cache-Control": "private, no-cache"}
    if rules.etag in request.headers.get("if-none-match", ""):
        response = Response(status_code=304, headers=headers)
    else:
        response = Response(rules.body, headers=headers, media_type="application/json")
    response.raw_headers += cors_headers(engine, request.headers.get("origin", ""))
    return response
