"""What both clients do, apart from waiting: the requests, the reading of replies, and when to try again."""

import logging
import random
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, Never, cast

import httpx
from typing_extensions import TypeVar

from penchant.client.shapes import Event, Slot
from penchant_models.errors import BadInput, PenchantError

FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 60
"""A rate limit's window. A server that asks for a longer pause is not waited for."""

Default = TypeVar("Default", default=Never)
NO_DEFAULT = cast(Any, object())

_log = logging.getLogger("penchant.client")


class Refused(PenchantError):
    """Penchant answered with a problem. If it `is_passing`, the same call may succeed after `retry_after` seconds."""

    def __init__(self, response: httpx.Response) -> None:
        is_problem = response.headers.get("content-type") == "application/problem+json"
        problem = response.json() if is_problem else {}
        super().__init__(problem.get("detail", f"HTTP {response.status_code}"), problem.get("field"))
        self.status = response.status_code
        self.is_passing = self.status in (408, 429) or self.status >= 500
        self.retry_after = _seconds_in(response.headers.get("retry-after", ""))


def connection(url: str, key: str, timeout_seconds: float) -> dict[str, Any]:
    """A key that no header can hold is refused here, since httpx's error for it would pass for an outage."""
    key = key.strip()
    if not (key and key.isascii() and key.isprintable()):
        raise BadInput("The key is empty, or is more than the one line that `penchant keys create` gave.", "key")
    return {"base_url": url, "headers": {"Authorization": f"Bearer {key}"}, "timeout": timeout_seconds}


def page_of(session_id: str, placements: Iterable[Slot | str], question: Mapping[str, object]) -> dict[str, object]:
    slots = [{"placement": slot} if isinstance(slot, str) else slot for slot in placements]
    return {"session_id": session_id, "placements": slots, **question}


def batch_of(events: Event | Iterable[Event]) -> dict[str, object]:
    """Each event has its id before the first try, so that a retry counts once."""
    listed = cast(Iterable[Event], [events] if isinstance(events, Mapping) else events)
    return {"events": [{**one, "id": one.get("id") or one.get("order_id") or uuid.uuid4().hex} for one in listed]}


def content_of(response: httpx.Response) -> Any:
    """JSON, a file's bytes, or None for an empty reply."""
    if not response.is_success:
        raise Refused(response)
    if not response.content:
        return None
    return response.json() if "json" in response.headers.get("content-type", "") else response.content


@contextmanager
def despite_outage() -> Iterator[None]:
    """Ends quietly if the server is late, busy or away. A bad request still raises, since waiting cures nothing."""
    try:
        yield
    except (Refused, httpx.TransportError, TimeoutError) as error:
        if not _is_passing(error):
            raise
        _log.warning("Penchant gave no decision, so the default stands: %r", error)


def pause_after(error: Refused | httpx.TransportError, attempt: int, retries: int) -> float:
    """The seconds to wait after the attempt of this number, from 0. Raises the error if it is not worth another."""
    asked = error.retry_after if isinstance(error, Refused) else 0
    if attempt >= retries or asked > LONGEST_PAUSE_SECONDS or not _is_passing(error):
        raise error
    backoff = min(FIRST_PAUSE_SECONDS * 2.0**attempt, LONGEST_PAUSE_SECONDS)
    # The random part keeps clients that failed together from coming back together.
    return max(asked, backoff) + random.uniform(0, backoff / 2)


def _is_passing(error: Exception) -> bool:
    return error.is_passing if isinstance(error, Refused) else not isinstance(error, httpx.UnsupportedProtocol)


def _seconds_in(retry_after: str) -> float:
    """The header gives seconds or, from some proxies, a date."""
    if retry_after.isdecimal():
        return float(retry_after)
    with suppress(ValueError, TypeError):
        return max((parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds(), 0)
    return 0
