"""What a server does in the background, again and again.

A duty that fails is logged once and tried again. How each last went is kept in `Engine.duties`, for the metrics and
the console.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from datetime import datetime, timedelta
from time import monotonic
from typing import NamedTuple, TypeAlias

from penchant.domain.errors import Conflict, Unavailable
from penchant.domain.settings import Settings
from penchant.serving import erased, metrics, rebuilding
from penchant.serving.engine import Engine, turn_key
from penchant.serving.watcher import SALES_SECONDS
from penchant.storage import duties, retention, retention_clock, usual_currency
from penchant.storage.batching import in_thread
from penchant.storage.database import Database
from penchant.storage.duties import DutyState
from penchant_models.errors import PenchantError

WATCH_SECONDS = 0.5
NOTICE_SECONDS = 0.2
TRUST_SECONDS = 3
"""How long after its last answer the database counts as up."""
LOOK_SECONDS = 60
"""How often a worker offers to take its turn at upkeep, and so how soon upkeep that failed is tried again."""
PATIENCE = timedelta(seconds=90)
"""For so long a duty may fail for want of a store, and not count as stuck."""

Upkeep: TypeAlias = Callable[[Database, Settings, datetime], None]
log = logging.getLogger(__name__)


class Duty(NamedTuple):
    name: str
    every_seconds: float
    """The rest between the end of one run and the start of the next."""
    run: Callable[[Engine], Awaitable[bool | None]]
    shared: bool = False
    """Whether workers take turns at it. Then `run` returns False out of turn, and its state is in the database."""


@asynccontextmanager
async def running(engine: Engine, listed: Iterable[Duty]) -> AsyncIterator[None]:
    tasks = [asyncio.create_task(_repeat(engine, duty), name=duty.name) for duty in listed]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=1)


def stuck(engine: Engine) -> dict[str, DutyState]:
    now = engine.database.clock.now()
    return {name: state for name, state in engine.duties.items() if state.stuck_at and state.stuck_at <= now}


async def _repeat(engine: Engine, duty: Duty) -> None:
    state, last_success = DutyState(), metrics.DUTY_SUCCEEDED.labels(duty.name)
    while True:
        try:
            ran = await duty.run(engine) is not False
        except Exception as error:
            ran, state = True, _after_failure(duty, state, error, engine.database.clock.now())
        else:
            if ran and state.reason:
                log.info("Can %s again.", duty.name)
            state = DutyState(engine.database.clock.now()) if ran else state
        if duty.shared:
            with suppress(PenchantError):
                state = await in_thread(duties.share, engine.database, duty.name, state if ran else None)
        engine.duties[duty.name] = state
        last_success.set(state.succeeded_at.timestamp() if state.succeeded_at else 0)
        await asyncio.sleep(duty.every_seconds)


def _after_failure(duty: Duty, state: DutyState, error: Exception, now: datetime) -> DutyState:
    # The text of any other error could hold anything.
    why = str(error) if isinstance(error, PenchantError) else "A fault. The server's log says where."
    if not state.reason:
        log.warning("Cannot %s: %s", duty.name, why, exc_info=not isinstance(error, PenchantError))
    stuck_at = now + PATIENCE if isinstance(error, Unavailable) else now
    return state._replace(stuck_at=min(stuck_at, state.stuck_at or stuck_at), reason=why)


def upkeep(name: str, every_seconds: int, work: Upkeep) -> Duty:
    """A duty of one worker of all, whose `work` is given the time of the retention clock."""

    def act(engine: Engine) -> None:
        work(engine.database, engine.settings, retention_clock.read(engine.database, engine.settings).moment)

    async def run(engine: Engine) -> bool:
        turn = name.replace(" ", "-")
        if not await engine.takes_turn(turn, every_seconds - 1):
            return False
        try:
            await in_thread(act, engine)
        except Exception:
            await engine.hot.touch(turn_key(turn), LOOK_SECONDS - 1)
            raise
        return True

    return Duty(name, min(every_seconds, LOOK_SECONDS), run, shared=True)


def stores_up(engine: Engine) -> dict[str, bool]:
    database = monotonic() - engine.watcher.confirmed_at < TRUST_SECONDS and not engine.journal.away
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


async def _set_clock(engine: Engine) -> None:
    metrics.CLOCK_AHEAD.set(await in_thread(engine.database.set_clock))


def _advance_retention_clock(database: Database, settings: Settings, _: datetime) -> None:
    """At twice the pace of time, so that retention catches up by itself after a long stop."""
    if warning := retention_clock.read(database, settings, timedelta(seconds=2 * LOOK_SECONDS)).warning:
        raise Conflict(f"{warning} Set the clock, or catch up with `penchant prune`.")


RETENTION: tuple[tuple[str, int, Upkeep], ...] = (
    ("prune decisions", 60, retention.prune_decisions),
    ("prune events", 3600, retention.prune_events),
    ("prune orders", 3600, retention.prune_orders),
    ("prune traits", 3600, retention.prune_traits),
    ("prune the audit log", 3600, retention.prune_audit_log),
)
"""The name, the seconds between runs, and the work."""

SERVING_DUTIES = (
    Duty("follow the site", WATCH_SECONDS, lambda engine: engine.watcher.follow_site()),
    Duty("follow the catalogue", WATCH_SECONDS, lambda engine: engine.watcher.follow_catalogue()),
    Duty("welcome new items", WATCH_SECONDS, lambda engine: engine.watcher.follow_newcomers()),
    Duty("follow sales", SALES_SECONDS[0], lambda engine: engine.watcher.follow_sales()),
    Duty("reach the hot store", WATCH_SECONDS, _watch_hot_store),
    Duty("forget erased people", NOTICE_SECONDS, lambda engine: erased.follow_notices(engine.hot, engine.database)),
    Duty("copy the snapshot", 1, _copy_snapshot),
    Duty("publish profiles", 1, rebuilding.publish_profiles),
    Duty("rebuild offer counts", 1, rebuilding.rebuild_offer_counts),
    Duty("set the clock", 5, _set_clock),
    upkeep("keep retention on time", LOOK_SECONDS, _advance_retention_clock),
    upkeep("follow the usual currency", 300, usual_currency.follow),
    *(upkeep(*each) for each in RETENTION),
)
