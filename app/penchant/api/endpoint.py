"""A call that pages make, answered as plain ASGI: an ordinary FastAPI route would cost as much as a decision."""

import logging
from abc import ABC, abstractmethod
from typing import TypeAlias

from pydantic import ValidationError
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from penchant.api.asgi import address_of, read_body
from penchant.api.problems import problem_response
from penchant.domain.errors import Forbidden
from penchant.domain.keys import StoredKey
from penchant.serving.access import check_origin
from penchant.serving.engine import Engine
from penchant.serving.refusals import count_refusal
from penchant.serving.senders import Sender, sender_of
from penchant_models.errors import PenchantError

MAX_BODY_BYTES = 1024 * 1024
MAX_BROWSER_BODY_BYTES = 64 * 1024
"""What `navigator.sendBeacon` allows."""

Headers: TypeAlias = list[tuple[bytes, bytes]]
log = logging.getLogger(__name__)

_JSON = (b"content-type", b"application/json")
_PREFLIGHT = (
    (b"access-control-allow-methods", b"POST"),
    (b"access-control-allow-headers", b"authorization, content-type, x-exc-sdk, x-exc-sdk-version, x-request-id"),
    (b"access-control-max-age", b"7200"),
)


class Endpoint(ABC):
    """Takes JSON under any content type, since beacons and at.js send `text/plain`."""

    @abstractmethod
    async def key(self, engine: Engine, scope: Scope, authorization: bytes | None) -> StoredKey: ...

    @abstractmethod
    async def answer(self, engine: Engine, key: StoredKey, sender: Sender, scope: Scope, body: bytes) -> bytes:
        """JSON, or nothing for a 204."""

    def refusal(self, error: Exception) -> Response:
        return problem_response(error)

    async def __call__(self, engine: Engine, scope: Scope, receive: Receive, send: Send) -> int:
        """Answers a POST or its preflight, and returns the status."""
        given = dict(scope["headers"])
        origin = given[b"origin"].decode("latin-1") if b"origin" in given else None
        try:
            if scope["method"] == "OPTIONS":
                await _check_preflight(engine, origin)
                status, headers, body = 204, list[tuple[bytes, bytes]](_PREFLIGHT), b""
            else:
                key = await self.key(engine, scope, given.get(b"authorization"))
                if origin is not None or key.role == "browser":
                    check_origin(key, origin, given.get(b"host", b"").decode("latin-1"))
                limit = MAX_BROWSER_BODY_BYTES if key.role == "browser" else MAX_BODY_BYTES
                asked = await read_body(receive, given.get(b"content-length"), limit)
                sender = sender_of(key, address_of(scope), given.get(b"user-agent", b""))
                engine.rates.count_bytes(key, sender.address, len(asked))
                body = await self.answer(engine, key, sender, scope, asked)
                status, headers = (200, [_JSON, (b"content-length", b"%d" % len(body))]) if body else (204, [])
        except ClientDisconnect:
            return 499
        except Exception as error:
            if not isinstance(error, PenchantError | ValidationError):
                log.exception("A request failed.")
            count_refusal(engine.hot, error, origin)
            refusal = self.refusal(error)
            status, headers, body = refusal.status_code, refusal.raw_headers, bytes(refusal.body)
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
