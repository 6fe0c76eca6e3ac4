"""Rate limits, by key and address, in windows of one minute on the clock.

No request waits to be counted. Each worker counts for itself and tells the hot store, whose answer is the total of
all workers. So the limit is exact with one worker, trails by a round trip with several, and holds while Redis is down.
"""

import ipaddress
import time
from asyncio import Future
from collections.abc import Callable
from functools import partial
from hashlib import blake2s

from penchant.domain.errors import RateLimited
from penchant.domain.keys import StoredKey
from penchant.storage.hot.records import unpack
from penchant.storage.hot.store import Change, Hold, HotStore, Reply

BROWSER_REQUESTS_PER_MINUTE = 1200
REQUEST_BYTES = 4096
WINDOW_SECONDS = 60
_HOLD = Hold(WINDOW_SECONDS, max_bytes=100)


class Rates:
    def __init__(self, store: HotStore, clock: Callable[[], float] = time.time) -> None:
        self._store, self._clock = store, clock
        self._window = 0
        self._counts: dict[str, int] = {}

    def count_bytes(self, key: StoredKey, address: str, size: int) -> None:
        """What a browser has the server read or store counts as one more request for each `REQUEST_BYTES`."""
        if size >= REQUEST_BYTES and key.role == "browser":
            self.count(key, address, size // REQUEST_BYTES)

    def count(self, key: StoredKey, address: str, requests: int = 1) -> None:
        """Counts requests, or refuses them if the caller is past its rate. Only a browser key has one by default."""
        if not (requests and (key.rate_limit or key.role == "browser")):
            return
        limit, window = key.rate_limit or BROWSER_REQUESTS_PER_MINUTE, int(self._clock() // WINDOW_SECONDS)
        if window != self._window:
            self._window, self._counts = window, {}
        caller = blake2s(f"{window}/{key.hash}/{network_of(address)}".encode(), digest_size=12).hexdigest()
        count = self._counts.get(caller, 0)
        if count >= limit:
            raise RateLimited(
                f"This key may make {limit:,} requests a minute from one address. "
                f"From a browser, a large request or session counts once more for each {REQUEST_BYTES:,} bytes."
            )
        self._counts[caller] = count + requests
        if self._store.shared:
            total = self._store.merge(f"penchant:rate:{caller}", Change(add={"requests": requests}), _HOLD)
            total.add_done_callback(partial(_learn_total, self._counts, caller))


def seconds_to_next_window() -> int:
    return WINDOW_SECONDS - int(time.time() % WINDOW_SECONDS)


def _learn_total(counts: dict[str, int], caller: str, reply: Future[Reply]) -> None:
    if isinstance(packed := reply.result(), bytes):
        counts[caller] = max(counts[caller], unpack(packed)["requests"])


def network_of(address: str) -> str:
    """One household has a whole /64 of IPv6 addresses."""
    if ":" not in address:
        return address
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or int(parsed) >> 64)
