"""The hot store that workers and hosts share: a Redis server, alone or behind sentinels, or a Redis Cluster."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from importlib.resources import files
from time import monotonic
from typing import Any, TypeAlias

import hiredis
import msgpack
from redis.asyncio import Redis, RedisCluster
from redis.exceptions import NoScriptError, ReadOnlyError, RedisClusterException, RedisError, ResponseError

from penchant.domain.errors import Unavailable
from penchant.storage.batching import Batcher
from penchant.storage.hot.redis_clients import client_for, cluster_of
from penchant.storage.hot.store import SCAN_KEYS, Change, Hold, Reply, answered

MERGE = files(__package__).joinpath("merge.lua").read_bytes()
MERGE_SHA = hashlib.sha1(MERGE, usedforsecurity=False).hexdigest().encode()
GIVE_UP_SECONDS = 3
"""When a silent connection is dropped for a new one. Requests have stopped waiting for it long before."""
REFUSAL_SECONDS = 2
"""How long a refused command, such as a write to a full server, counts against it. Reads may succeed meanwhile."""
FAILURES = (RedisError, RedisClusterException, OSError)

Command: TypeAlias = tuple[str | bytes | int, ...]


class RedisStore:
    """Sends the commands of concurrent requests as one pipeline for each node, so a lost node holds up no other."""

    shared = True

    def __init__(self, url: str, patience_seconds: float) -> None:
        self._url, self._server = url, client_for(url)
        self._patience_seconds = patience_seconds
        self._client: Redis | RedisCluster | None = None
        self._cluster: RedisCluster | None = None
        self._connecting = asyncio.Lock()
        self._lanes: dict[str, Batcher[Command, Reply]] = {}
        self._pack = msgpack.Packer().pack  # kept, since each new packer allocates a large buffer
        self._answered, self._refused_at = True, -float("inf")

    @property
    def up(self) -> bool:
        refuses = monotonic() - self._refused_at < REFUSAL_SECONDS
        return self._answered and not refuses and not any(lane.stalled for lane in self._lanes.values())

    def read(self, key: str) -> asyncio.Future[Reply]:
        return self._send(key, ("GET", key))

    def merge(self, key: str, change: Change, hold: Hold, spare: str = "") -> asyncio.Future[Reply]:
        keys = (2, key, spare) if spare else (1, key)
        return self._send(key, ("EVALSHA", MERGE_SHA, *keys, self._pack((change, *hold))))

    async def put(self, key: str, blob: bytes, seconds: int, *, if_absent: bool = False) -> bool:
        async with self._connected() as client:
            return bool(await client.set(key, memoryview(blob), ex=seconds, nx=if_absent))  # a view is not copied

    async def get(self, key: str) -> bytes | None:
        async with self._connected() as client:
            blob: bytes | None = await client.execute_command("GET", key)
            return blob

    async def touch(self, key: str, seconds: int) -> bool:
        async with self._connected() as client:
            return bool(await client.expire(key, seconds))

    async def delete(self, keys: Sequence[str]) -> None:
        await answered([self._send(key, ("DEL", key)) for key in keys])

    async def scan(self) -> AsyncIterator[list[str]]:
        async with self._connected() as client:
            keys = client.scan_iter("penchant:*", SCAN_KEYS)
        while True:
            page: list[str] = []
            async with self._connected():
                while len(page) < SCAN_KEYS and (key := await anext(keys, None)):
                    page.append(key.decode())
            if not page:
                return
            yield page

    async def may_have_evicted(self) -> bool:
        """Also if the server forbids `INFO`, and so will not say."""
        async with self._connected() as client:
            try:
                if self._cluster is None:
                    nodes = [await client.info("stats")]
                else:
                    nodes = [await client.info("stats", target_nodes=node) for node in self._cluster.get_primaries()]
            except ResponseError:
                return True
        return any(stats.get("evicted_keys") != 0 for stats in nodes)

    async def close(self) -> None:
        await asyncio.gather(*(lane.close(self._patience_seconds) for lane in self._lanes.values()))
        await (self._server if self._client is None else self._client).aclose()

    def _send(self, key: str, command: Command) -> asyncio.Future[Reply]:
        node = ""
        if self._cluster is not None:
            with suppress(*FAILURES):
                node = primary.name if (primary := self._cluster.get_node_from_key(key)) else ""
        if node not in self._lanes:
            self._lanes[node] = Batcher("Redis", self._run)
        return self._lanes[node].submit(command, monotonic() + self._patience_seconds)

    async def _run(self, commands: list[Command]) -> list[Reply]:
        async with self._connected() as client:
            replies = await _pipeline(client, commands)
            # A server that has just started does not know the script; sending it whole teaches it.
            if unknown := [place for place, reply in enumerate(replies) if isinstance(reply, NoScriptError)]:
                again = await _pipeline(client, [("EVAL", MERGE, *commands[place][2:]) for place in unknown])
                for place, reply in zip(unknown, again, strict=True):
                    replies[place] = reply
        return [await self._refusal(reply) if isinstance(reply, Exception) else reply for reply in replies]

    async def _refusal(self, error: Exception) -> Unavailable:
        self._refused_at = monotonic()
        if isinstance(error, ReadOnlyError):
            await self._server.connection_pool.disconnect()  # after a failover, the name leads to the new primary
        return Unavailable(f"Redis refused: {error}")

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[Redis | RedisCluster]:
        try:
            async with asyncio.timeout(max(GIVE_UP_SECONDS, self._patience_seconds)):
                yield self._client if self._client is not None else await self._connect()
        except ResponseError as error:
            raise await self._refusal(error) from error
        except FAILURES as error:
            self._answered = False
            raise Unavailable(f"Redis cannot be reached: {error or 'no answer'}") from error
        self._answered = True

    async def _connect(self) -> Redis | RedisCluster:
        async with self._connecting:
            if self._client is None:
                self._cluster = await cluster_of(self._server, self._url)
                if self._cluster is not None:
                    await self._server.aclose()
                self._client = self._server if self._cluster is None else self._cluster
        return self._client


async def _pipeline(client: Redis | RedisCluster, commands: Sequence[Command]) -> list[Any]:
    """Gives each command's reply, or the error with which it was refused.

    One server's connection is used as it is, since redis-py's pipeline costs more than all else in a call.
    """
    if isinstance(client, RedisCluster):
        pipeline = client.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)
        return await pipeline.execute(raise_on_error=False)
    connection, replies = await client.connection_pool.get_connection(), []
    try:
        packed = map(hiredis.pack_command, commands)  # type: ignore[arg-type]  # its stub allows only one word
        await connection.send_packed_command(b"".join(packed))
        for _ in commands:
            try:
                replies.append(await connection.read_response())
            except ResponseError as error:
                replies.append(error)
    finally:
        await client.connection_pool.release(connection)
    return replies
