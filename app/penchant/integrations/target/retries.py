"""Answers a repeated call with the first one's reply. The Node SDK repeats a call whose connection broke."""

import asyncio
from collections.abc import Awaitable, Callable
from time import monotonic

from penchant.serving.engine import Engine
from penchant.storage.hot.records import unpack
from penchant.storage.hot.store import Change, Hold

HOLD = Hold(seconds=10, max_bytes=2**20)
"""The SDK repeats at once, and has given up after 3 seconds."""
POLL_SECONDS = 0.01
_TRY = Change(add={"tries": 1})
_FORGET = Change(drop=("tries",))


async def once(engine: Engine, digest: str, answer: Callable[[], Awaitable[bytes]]) -> bytes:
    """Works across workers. If the hot store is down, or the first try outlasts its deadline, both are decided."""
    key = f"penchant:delivery:{digest}"
    packed, deadline = await engine.hot.merge(key, _TRY, HOLD), monotonic() + engine.deadline_seconds
    while isinstance(packed, bytes) and (record := unpack(packed)).get("tries", 0) > 1 and monotonic() < deadline:
        if "reply" in record:
            return str(record["reply"]).encode()
        await asyncio.sleep(POLL_SECONDS)
        packed = await engine.hot.read(key)
    try:
        reply = await answer()
    except Exception:
        engine.hot.merge(key, _FORGET, HOLD)
        raise
    engine.hot.merge(key, Change(put={"reply": reply.decode()}), HOLD)
    return reply
