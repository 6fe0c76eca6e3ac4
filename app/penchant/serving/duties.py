"""What a server does in the background, again and again. A duty that fails is logged once, and tried again."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from time import monotonic
from typing import NamedTuple

from penchant.domain.errors import Unavailable
from penchant.domain.settings import Settings
from penchant.serving import erased, metrics, rebuilding
from penchant.serving.engine import Engine
from penchant.storage import retention
from penchant.storage.batching import in_thread
from penchant.storage.database import Database
from penchant.storage.results import hourly
from penchant_models.errors import PenchantError

WATCH_SECONDS = 0.5
NOTICE_SECONDS = 0.2
TRUST_SECONDS = 3
"""How long after its last answer the database counts as up."""

log = logging.getLogger(__name__)


class Duty(NamedTuple):
    name: str
    every_seconds: float
    """The rest between the end of one run and the start of the next."""
    run: Callable[[Engine], Awaitable[None]]


@asynccontextmanager
async def running(engine: Engine, duties: Iterable[Duty]) -> AsyncIterator[None]:
    tasks = [asyncio.create_task(_repeat(engine, duty), name=duty.name) for duty in duties]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=1)


async def _repeat(engine: Engine, duty: Duty) -> None:
    failing = False
    while True:
        try:
            await duty.run(engine)
        except Exception as error:
            if not failing:
                why = error if isinstance(error, PenchantError) else "a fault"  # whose text could hold anything
                log.warning("Cannot %s: %s", duty.name, why, exc_info=not isinstance(error, Unavailable))
            failing = True
        else:
            if failing:
                log.info("Can %s again.", duty.name)
            failing = False
        await asyncio.sleep(duty.every_seconds)


def stores_up(engine: Engine) -> dict[str, bool]:
    database = monotonic() - engine.watcher.confirmed_at < TRUST_SECONDS and not engine.journal.behind
    return {"database": database, "hot_store": engine.hot.up}


async def _watch_hot_store(engine: Engine) -> None:
    for store, up in stores_up(engine).items():
        metrics.STORE_UP.labels(store).set(up)
    await engine.start_from_copy()
    await engine.probe_hot_store()


async def _copy_snapshot(engine: Engine) -> None:
    # A worker that has lost the database may be behind the others, and must not write over their copy.
    if engine.hot.shared and stores_up(engine)["database"]:
        await engine.copy.keep(engine.snapshot, engine.catalogue)


def _upkeep(name: str, every_seconds: int, work: Callable[[Database, Settings, datetime], None]) -> Duty:
    async def run(engine: Engine) -> None:
        """By one worker of all."""
        if await engine.takes_turn(name.replace(" ", "-"), every_seconds - 1):
            await in_thread(work, engine.database, engine.settings, datetime.now(UTC))

    return Duty(name, every_seconds, run)


SERVING_DUTIES = (
    Duty("follow the site", WATCH_SECONDS, lambda engine: engine.watcher.follow_site()),
    Duty("follow the catalogue", WATCH_SECONDS, lambda engine: engine.watcher.follow_catalogue()),
    Duty("reach the hot store", WATCH_SECONDS, _watch_hot_store),
    Duty("forget erased people", NOTICE_SECONDS, lambda engine: erased.follow_notices(engine.hot, engine.database)),
    Duty("copy the snapshot", 1, _copy_snapshot),
    Duty("publish profiles", 1, rebuilding.publish_profiles),
    Duty("rebuild offer counts", 1, rebuilding.rebuild_offer_counts),
    _upkeep("prune decisions", 60, retention.prune_decisions),
    _upkeep("prune events", 3600, retention.prune_events),
    _upkeep("prune traits", 3600, retention.prune_traits),
    _upkeep("prune the audit log", 3600, retention.prune_audit_log),
    _upkeep("add up results", 300, hourly.add_up),
)
