"""Fills the hot store from the database: after a new version or an import, and when the store comes back.

A stamp in the store says what has been done, so losing the data loses the stamp, and one worker does it again.
Requests do not wait for any of this: a profile that is not there yet is read from the database.

An erasure may pass between the reading of a page and its writing, so each page is checked once it is written.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from datetime import timedelta
from typing import Any, TypeVar

from penchant.domain.decision_ids import first_id_at
from penchant.domain.experiments import Experiment
from penchant.serving import profiles
from penchant.serving.arms import arms_key, done_key
from penchant.serving.caps import count_offers, counts_key, window_seconds
from penchant.serving.engine import Engine, turn_key
from penchant.storage import exposures, missed_orders
from penchant.storage.batching import in_thread
from penchant.storage.decisions import existing_decisions, offers_between
from penchant.storage.hot.records import pack
from penchant.storage.hot.store import answered
from penchant.storage.privacy import erasure
from penchant.storage.profiles import known_after
from penchant.storage.stepping import stepping_over

PAGE = 200
PAUSE_SECONDS = 0.005
LEASE_SECONDS = 15
STAMP_SECONDS = profiles.HOLD.seconds - 86_400
"""The work is done again a day before its records would expire."""

Result = TypeVar("Result")


async def publish_profiles(engine: Engine) -> None:
    """Keeps the profiles in Redis up with the database. A server without Redis reads each when it is first needed."""
    sources = engine.snapshot.profile_sources if engine.hot.shared and engine.watcher.snapshot else None
    if sources and await engine.takes_turn("missed-orders", 1):
        while missed := await in_thread(missed_orders.oldest, engine.database, PAGE):
            await engine.profiles.forget_buyers_of(missed.values())
            await in_thread(missed_orders.remove, engine.database, missed)
    if sources and (sources.models or sources.files or sources.imports):
        await _once(engine, "profiles", sources.stamp.encode(), _publish(engine, sources))


async def rebuild_offer_counts(engine: Engine) -> None:
    if engine.watcher.snapshot and (capped := [name for name, live in engine.snapshot.placements.items() if live.caps]):
        await _once(engine, "offer-counts", pack(capped), _replay(engine, capped))


async def rebuild_arms(engine: Engine) -> None:
    """Copies visitors' arms from the database if the hot store lacks them, or failed to take some from this worker."""
    drawing = list(engine.snapshot.drawing.values()) if engine.watcher.snapshot else []
    if drawing and not engine.arms.evicted:
        engine.arms.evicted = await engine.hot.may_have_evicted()
    if engine.arms.missed and not engine.journal.behind:
        # Taking away the turn also ends a copy that is under way, and may have passed those visitors.
        await engine.hot.delete([key(each.tag) for each in drawing for key in (done_key, turn_key)])
        engine.arms.missed = False
    for experiment in drawing:
        await _once(engine, experiment.tag, b"whole", _copy_arms(engine, experiment))


async def _once(engine: Engine, name: str, stamp: bytes, steps: AsyncIterator[None]) -> None:
    store, done, lease = engine.hot, done_key(name), turn_key(name)
    if await store.get(done) == stamp or not await engine.takes_turn(name, LEASE_SECONDS):
        return
    async for _ in steps:
        await asyncio.sleep(PAUSE_SECONDS)
        if not await store.touch(lease, LEASE_SECONDS):
            return  # the store has been emptied again
    if await store.touch(lease, LEASE_SECONDS):  # it may also have been emptied during the last, fruitless read
        await store.put(done, stamp, STAMP_SECONDS)
        await store.delete([lease])


async def _publish(engine: Engine, sources: profiles.Sources) -> AsyncIterator[None]:
    last = ""
    while engine.snapshot.profile_sources == sources and (
        page := await _read(engine, known_after, sources.models.values(), sources.files.values(), last, PAGE)
    ):
        await engine.profiles.publish(page, sources)
        erased = await _read(engine, erasure.erased_at, page)
        await engine.hot.delete(list(map(profiles.profile_key, erased)))
        last = page[-1]
        yield


async def _copy_arms(engine: Engine, experiment: Experiment) -> AsyncIterator[None]:
    last = ""
    while page := await _read(engine, exposures.kept_after, experiment.id, last, PAGE):
        await answered(engine.arms.publish(experiment, page.items(), engine.database.clock.now().timestamp()))
        left = await _read(engine, exposures.kept, experiment.id, list(page))
        await engine.hot.delete(list(map(arms_key, page.keys() - left.keys())))
        *_, last = page
        yield


async def _replay(engine: Engine, placements: list[str]) -> AsyncIterator[None]:
    snapshot = engine.snapshot
    for name in placements:
        caps, until = snapshot.placements[name].caps, engine.database.clock.now()
        last = first_id_at((until - timedelta(seconds=window_seconds(caps))).timestamp())
        while page := await _read(engine, offers_between, name, last, first_id_at(until.timestamp() + 1), PAGE):
            keys, counted = {}, []
            for row in (row for row in page if row.offers):
                keys[row.id] = key = counts_key(name, row.session_id, row.visitor_id, row.customer_id)
                with stepping_over("a decision whose offers cannot be counted"):
                    items = [offer["item"] for offer in row.offers]
                    counted.append(count_offers(engine.hot, key, caps, items, row.at.timestamp()))
            await answered(counted)
            left = await _read(engine, existing_decisions, list(keys))
            await engine.hot.delete([keys[erased] for erased in keys.keys() - left])
            last = page[-1].id
            yield


async def _read(engine: Engine, query: Callable[..., Result], *arguments: Any) -> Result:
    def run() -> Result:
        with engine.database.read() as connection:
            return query(connection, *arguments)

    return await in_thread(run)
