"""Reaches the hot store from a process that is not serving: Redis directly, a server's memory through the database."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from penchant.domain.errors import Unavailable
from penchant.domain.people import HotKeys
from penchant.operations.installation import Installation
from penchant.serving import erased
from penchant.storage.hot.claim import is_served
from penchant.storage.hot.store import HotStore, Record
from penchant.storage.privacy import erasure

PATIENCE_SECONDS = 10

Result = TypeVar("Result")


def check(installation: Installation) -> None:
    """Raises unless Redis, if there is one, answers."""
    recall(installation, {})


def is_in_a_server(installation: Installation) -> bool:
    """Whether the records are in a running server's memory, which only that server can read."""
    return not installation.settings.redis_url and is_served(installation.settings.home)


def recall(installation: Installation, keys: HotKeys) -> dict[str, Record]:
    """Nothing, if the records are in a server's memory."""
    url = installation.settings.redis_url
    return _in_redis(url, lambda hot: erased.recall(hot, keys)) if url else {}


def forget(installation: Installation, keys: HotKeys | None) -> None:
    """These keys, or everything. Returns when they are gone."""
    if url := installation.settings.redis_url:
        _in_redis(url, lambda hot: erased.forget_all(hot) if keys is None else erased.forget(hot, keys))
        return
    with installation.database.write() as connection:
        notice_id = erasure.post_notice(connection, keys)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while is_served(installation.settings.home):
        with installation.database.read() as connection:
            if notice_id not in erasure.notices(connection):
                return
        if time.monotonic() > deadline:
            raise Unavailable("The running server has not confirmed that it has cleared its memory. Try again.")
        time.sleep(0.02)


def _in_redis(url: str, work: Callable[[HotStore], Awaitable[Result]]) -> Result:
    from penchant.storage.hot.redis import RedisStore

    async def run() -> Result:
        hot = RedisStore(url, PATIENCE_SECONDS)
        try:
            await hot.get("penchant:probe")
            return await work(hot)
        finally:
            await hot.close()

    return asyncio.run(run())
