"""The client for asyncio."""

import asyncio
from collections.abc import Coroutine, Iterable, Mapping
from itertools import count
from typing import Any, Self, Unpack, cast

import httpx
from pydantic_core import to_jsonable_python

from penchant.client import calls
from penchant.client.admin import DOCUMENT, TIMEOUT_SECONDS, Admin, Operations
from penchant.client.calls import NO_DEFAULT, Default, Refused
from penchant.client.shapes import Event, PageQuestion, Question, Slot
from penchant.domain.decisions import Decision, Page
from penchant.domain.events import Receipt


class AsyncClient:
    """The twin of `Client`: the same methods, awaited."""

    def __init__(self, url: str, key: str, *, timeout_seconds: float = 2, retries: int = 5) -> None:
        self._http = httpx.AsyncClient(**calls.connection(url, key, timeout_seconds))
        self._timeout_seconds, self._retries = timeout_seconds, retries
        self._operations: Operations | None = None
        self.admin: Admin[Coroutine[Any, Any, Any]] = Admin(self._administer)

    async def decide(
        self, session_id: str, *, default: Default = NO_DEFAULT, **question: Unpack[Question]
    ) -> Decision | Default:
        return cast(Decision, await self._ask("/v1/decide", {"session_id": session_id, **question}, default))

    async def decide_page(
        self,
        session_id: str,
        placements: Iterable[Slot | str],
        *,
        default: Default = NO_DEFAULT,
        **question: Unpack[PageQuestion],
    ) -> Page | Default:
        return cast(Page, await self._ask("/v1/decide/page", calls.page_of(session_id, placements, question), default))

    async def send(self, events: Event | Iterable[Event]) -> Receipt:
        batch, attempts = calls.batch_of(events), count()
        while True:
            try:
                return cast(Receipt, await self._post("/v1/events", batch))
            except (Refused, httpx.TransportError) as error:
                await asyncio.sleep(calls.pause_after(error, next(attempts), self._retries))

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _ask(self, path: str, body: Mapping[str, object], default: object) -> object:
        if default is NO_DEFAULT:
            return await self._post(path, body)
        with calls.despite_outage():
            return await asyncio.wait_for(self._post(path, body), self._timeout_seconds)
        return default

    async def _post(self, path: str, body: Mapping[str, object]) -> object:
        return calls.content_of(await self._http.post(path, json=to_jsonable_python(body)))

    async def _administer(self, operation: str, /, *arguments: Any, **keywords: Any) -> Any:
        if self._operations is None:
            self._operations = Operations(calls.content_of(await self._http.get(DOCUMENT, timeout=TIMEOUT_SECONDS)))
        return calls.content_of(await self._http.request(**self._operations.request(operation, arguments, keywords)))
