"""The client that waits."""

import time
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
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

MAX_CONNECTIONS = 100
"""httpx's own limit."""


class Client:
    """Safe to share between threads. A server that cannot be reached raises `httpx.TransportError`."""

    def __init__(self, url: str, key: str, *, timeout_seconds: float = 2, retries: int = 5) -> None:
        self._http = httpx.Client(**calls.connection(url, key, timeout_seconds))
        self._timeout_seconds, self._retries = timeout_seconds, retries
        self._threads = ThreadPoolExecutor(MAX_CONNECTIONS, "penchant-client")
        self.admin: Admin[Any] = Admin(self._administer)

    def decide(
        self, session_id: str, *, default: Default = NO_DEFAULT, **question: Unpack[Question]
    ) -> Decision | Default:
        """Asks once. With a `default`, that is returned after `timeout_seconds`, or if the server is busy or away."""
        return cast(Decision, self._ask("/v1/decide", {"session_id": session_id, **question}, default))

    def decide_page(
        self,
        session_id: str,
        placements: Iterable[Slot | str],
        *,
        default: Default = NO_DEFAULT,
        **question: Unpack[PageQuestion],
    ) -> Page | Default:
        """As `decide`, for several slots at once. A name stands for `{"placement": name}`."""
        return cast(Page, self._ask("/v1/decide/page", calls.page_of(session_id, placements, question), default))

    def send(self, events: Event | Iterable[Event]) -> Receipt:
        """Returns once the events are stored. While the server is busy or away, it tries up to `retries` more times."""
        batch, attempts = calls.batch_of(events), count()
        while True:
            try:
                return cast(Receipt, self._post("/v1/events", batch))
            except (Refused, httpx.TransportError) as error:
                time.sleep(calls.pause_after(error, next(attempts), self._retries))

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ask(self, path: str, body: Mapping[str, object], default: object) -> object:
        if default is NO_DEFAULT:
            return self._post(path, body)
        # httpx times each step by itself, and a look-up of the name not at all. So the whole is timed from outside.
        asking = self._threads.submit(self._post, path, body)
        with calls.despite_outage():
            return asking.result(self._timeout_seconds)
        asking.cancel()
        return default

    def _post(self, path: str, body: Mapping[str, object]) -> object:
        return calls.content_of(self._http.post(path, json=to_jsonable_python(body)))

    @cached_property
    def _operations(self) -> Operations:
        return Operations(calls.content_of(self._http.get(DOCUMENT, timeout=TIMEOUT_SECONDS)))

    def _administer(self, operation: str, /, *arguments: Any, **keywords: Any) -> Any:
        return calls.content_of(self._http.request(**self._operations.request(operation, arguments, keywords)))
