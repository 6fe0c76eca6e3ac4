"""The parts of one serving process, put together."""

import asyncio
import logging
from collections.abc import Coroutine
from functools import partial
from typing import Any, TypeVar

from penchant.domain.errors import Unavailable
from penchant.domain.settings import Settings
from penchant.serving import erased, metrics
from penchant.serving.arms import Arms
from penchant.serving.catalogue import Catalogue
from penchant.serving.journal import Journal
from penchant.serving.profiles import Profiles
from penchant.serving.rates import Rates
from penchant.serving.sessions import Sessions
from penchant.serving.snapshot import Snapshot
from penchant.serving.snapshot_copy import SnapshotCopy
from penchant.serving.watcher import Watcher
from penchant.storage.database import Database
from penchant.storage.duties import DutyState
from penchant.storage.hot.memory import MemoryStore
from penchant.storage.hot.store import HotStore

HOT_SHARE_OF_DEADLINE = 0.4
SHUTDOWN_SECONDS = 3

Result = TypeVar("Result")
log = logging.getLogger(__name__)


class Engine:
    def __init__(self, settings: Settings, database: Database) -> None:
        self.settings, self.database = settings, database
        self.deadline_seconds = settings.decision_deadline_ms / 1000
        self.hot = _hot_store(settings, self.deadline_seconds * HOT_SHARE_OF_DEADLINE)
        self.watcher = Watcher(database, self.deadline_seconds, settings.client_code)
        self.copy = SnapshotCopy(self.hot)
        self.sessions = Sessions(self.hot, max(1, round(settings.session_idle_minutes * 60)))
        self.profiles = Profiles(self.hot, database)
        self.arms = Arms(self.hot, database)
        self.journal = Journal(
            database,
            partial(erased.in_backlog, self.hot, database),
            counts_displays=lambda: bool(self.watcher.snapshot and self.snapshot.counts_displays),
        )
        self.rates = Rates(self.hot, lambda: database.clock.now().timestamp())
        self.duties: dict[str, DutyState] = {}
        self._unfinished: set[asyncio.Task[Any]] = set()

    @property
    def snapshot(self) -> Snapshot:
        if self.watcher.snapshot is None:
            raise Unavailable("This server has not yet been able to load its models and keys.")
        return self.watcher.snapshot

    @property
    def catalogue(self) -> Catalogue:
        return self.watcher.catalogue

    async def start(self) -> None:
        """Loads from the database, or else from Redis. With neither, the server is up but not ready until one is."""
        try:
            await erased.follow_notices(self.hot, self.database)  # or an old one would clear the first sessions
            await self.watcher.load()
        except Unavailable as error:
            log.warning("%s", error)
        try:
            await self.start_from_copy()
            await self.probe_hot_store()
        except Unavailable as error:
            log.warning("%s", error)

    async def probe_hot_store(self) -> None:
        """Opens the connection and writes, since a full store still answers reads."""
        if self.hot.shared:
            await self.hot.put("penchant:probe", b"", 1)

    async def start_from_copy(self) -> None:
        """Takes the snapshot from the hot store, unless this process has one already."""
        copied = None if self.watcher.snapshot else await self.copy.load()
        if copied and self.watcher.snapshot is None:
            self.watcher.catalogue = copied[1]
            self.watcher.adopt(copied[0])

    async def takes_turn(self, work: str, seconds: int) -> bool:
        """Lets in one worker every `seconds`. It only spares effort: the work must be safe to do twice at once."""
        return await self.hot.put(turn_key(work), b"", seconds, if_absent=True)

    def follow_through(self, work: Coroutine[Any, Any, Result]) -> asyncio.Task[Result]:
        """Runs work to its end, even if the request that began it has stopped waiting."""
        task = asyncio.create_task(work)
        self._unfinished.add(task)
        task.add_done_callback(self._unfinished.discard)
        return task

    async def close(self) -> None:
        await self.journal.close(SHUTDOWN_SECONDS)
        if self._unfinished:
            await asyncio.wait(self._unfinished, timeout=self.deadline_seconds)
        await asyncio.gather(self.watcher.close(), self.profiles.close(), self.arms.close(), self.hot.close())


def turn_key(work: str) -> str:
    return f"penchant:turn:{work}"


def _hot_store(settings: Settings, patience_seconds: float) -> HotStore:
    if settings.redis_url is None:
        return MemoryStore(metrics.EVICTED.inc)
    from penchant.storage.hot.redis import RedisStore

    return RedisStore(settings.redis_url, patience_seconds)
