"""What every request passes first. It times them all, and takes the online calls past FastAPI."""

from functools import cache
from time import perf_counter

from fastapi import FastAPI, Request
from prometheus_client import Histogram
from pydantic_core import from_json
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from penchant.api.admin.access import entitled_key
from penchant.api.asgi import read_body
from penchant.api.endpoint import MAX_BROWSER_BODY_BYTES
from penchant.api.online import ENDPOINTS
from penchant.api.problems import problem_response
from penchant.api.target import DELIVERY, DELIVERY_PATH, deliver
from penchant.domain.errors import TooLarge
from penchant.serving import metrics
from penchant.serving.engine import Engine
from penchant_models.errors import BadInput, PenchantError

ADMIN = "/v1/admin/"
CONSOLE = "/console/"
CONSOLE_UPLOADS = "/console/start/files"
MAX_BODY_BYTES = 4 * 2**20
MAX_UPLOAD_BYTES = 2 * 2**30


class Front:
    def __init__(self, api: FastAPI, engine: Engine) -> None:
        self.api, self.engine = api, engine

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.api(scope, receive, send)
        started, route, status = perf_counter(), scope["path"], 500
        if route in ENDPOINTS and scope["method"] in ("POST", "OPTIONS"):
            status = await ENDPOINTS[route](self.engine, scope, receive, send)
            return _timer(route, status).observe(perf_counter() - started)
        if DELIVERY_PATH.fullmatch(route) and scope["method"] in ("POST", "OPTIONS"):
            status = await deliver(self.engine, scope, receive, send)
            return _timer(DELIVERY, status).observe(perf_counter() - started)

        async def reply(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                if status < 300 and scope["method"] != "GET" and route.startswith((ADMIN, CONSOLE)):
                    await self.engine.watcher.catch_up()  # so that the caller's next decision shows their change
            await send(message)

        try:
            await self._ordinary(scope, receive, reply)
        finally:
            _timer(_pattern(scope), status).observe(perf_counter() - started)

    async def _ordinary(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, unread = Request({**scope, "app": self.api}), list[Message]()
        try:
            takes_files = scope["path"].startswith((ADMIN, CONSOLE_UPLOADS))
            if takes_files and request.headers.get("content-type", "").startswith("multipart/"):
                await _check_upload(request)
            else:
                unread.append({"type": "http.request", "body": await _bounded_body(request, receive)})
        except ClientDisconnect:
            return None
        except PenchantError as error:
            return await problem_response(error)(scope, receive, send)

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self.api(scope, replay, send)


async def _bounded_body(request: Request, receive: Receive) -> bytes:
    """FastAPI parses a body before it looks at the key, and to any depth, so both are seen to here."""
    body = await read_body(receive, request.headers.get("content-length"), MAX_BODY_BYTES)
    if len(body) > MAX_BROWSER_BODY_BYTES and request.scope["path"].startswith(ADMIN):
        await entitled_key(request)
    if body and "json" in request.headers.get("content-type", "json").lower():
        try:
            from_json(body, allow_inf_nan=False)
        except ValueError as error:
            raise BadInput(f"The body: invalid JSON: {error}.") from None
    return body


async def _check_upload(request: Request) -> None:
    """A file goes on to be streamed to disk, so its sender and its size must be known first."""
    if request.scope["path"].startswith(ADMIN):  # the console checks its cookie before it reads a body
        await entitled_key(request)
    if int(request.headers.get("content-length", MAX_UPLOAD_BYTES + 1)) > MAX_UPLOAD_BYTES:
        raise TooLarge(f"An upload must state its Content-Length, which may be {MAX_UPLOAD_BYTES:,} bytes.")


def _pattern(scope: Scope) -> str:
    """Never the path itself, which may hold a key or a customer's id."""
    if scope["path"].startswith(ADMIN):
        return ADMIN
    return str(getattr(scope.get("route"), "path", "other"))


@cache
def _timer(route: str, status: int) -> Histogram:
    return metrics.REQUESTS.labels(route, status)
