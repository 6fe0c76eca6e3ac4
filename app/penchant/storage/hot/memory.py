"""The hot store of a single process."""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Sequence
from time import monotonic

from penchant.storage.hot.records import apply, is_foreign, pack, unpack
from penchant.storage.hot.store import SCAN_KEYS, Change, Hold, Reply

MAX_BYTES = 512 * 2**20
BYTES_PER_KEY = 320
"""What Python spends on a key, beside the record's own bytes."""


class MemoryStore:
    """Holds records packed, which is compact and gives the garbage collector nothing to walk.

    Past `max_bytes`, the records that have gone unchanged for longest make room.
    """

    shared = False
    up = True

    def __init__(
        self, on_eviction: Callable[[], object], max_bytes: int = MAX_BYTES, clock: Callable[[], float] = monotonic
    ) -> None:
        self._records: OrderedDict[str, tuple[float, bytes]] = OrderedDict()
        self._room = max_bytes
        self._clock = clock
        self._on_eviction, self._has_evicted = on_eviction, False

    def read(self, key: str) -> asyncio.Future[Reply]:
        return _done(self._get(key))

    def merge(self, key: str, change: Change, hold: Hold, spare: str = "") -> asyncio.Future[Reply]:
        record = unpack(self._get(key))
        if spare and is_foreign(record, change.owner):
            key, record = spare, unpack(self._get(spare))
        packed = pack(apply(record, change))
        if len(packed) > hold.max_bytes:
            return _done(None)
        self._set(key, packed, hold.seconds)
        return _done(packed)

    async def put(self, key: str, blob: bytes, seconds: int, *, if_absent: bool = False) -> bool:
        if if_absent and self._get(key) is not None:
            return False
        self._set(key, blob, seconds)
        return True

    async def get(self, key: str) -> bytes | None:
        return self._get(key)

    async def touch(self, key: str, seconds: int) -> bool:
        blob = self._get(key)
        return blob is not None and await self.put(key, blob, seconds)

    async def delete(self, keys: Sequence[str]) -> None:
        for key in keys:
            self._forget(key)

    async def scan(self) -> AsyncIterator[list[str]]:
        keys = list(dict.keys(self._records))  # the order of use is not needed, and is far slower to walk
        for start in range(0, len(keys), SCAN_KEYS):
            yield keys[start : start + SCAN_KEYS]
            await asyncio.sleep(0)

    async def may_have_evicted(self) -> bool:
        return self._has_evicted

    async def close(self) -> None:
        self._records.clear()

    def _get(self, key: str) -> bytes | None:
        held = self._records.get(key)
        return held[1] if held and held[0] > self._clock() else None

    def _set(self, key: str, blob: bytes, seconds: int) -> None:
        now = self._clock()
        self._forget(key)
        self._records[key] = now + seconds, blob
        self._room -= len(blob) + BYTES_PER_KEY
        # Two for each one that comes keeps up with expiry, and never makes one request pay for a night's worth.
        for _ in range(2):
            oldest, (expiry, _) = next(iter(self._records.items()))
            if expiry <= now:
                self._forget(oldest)
            elif expiry > now + seconds:
                self._records.move_to_end(oldest)  # or one long-lived record would shield all the dead behind it
            else:
                break
        while self._room < 0:
            self._forget(next(iter(self._records)))
            self._has_evicted = True
            self._on_eviction()

    def _forget(self, key: str) -> None:
        if held := self._records.pop(key, None):
            self._room += len(held[1]) + BYTES_PER_KEY


def _done(packed: bytes | None) -> asyncio.Future[Reply]:
    future: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
    future.set_result(packed)
    return future
