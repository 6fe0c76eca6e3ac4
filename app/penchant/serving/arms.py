"""Remembers each visitor's first arm and chances, in the experiments whose chances move.

The exposures are the record, and the hot store holds a copy. While a stamp there says that the copy is whole, a visitor
who is not in it is new. Otherwise the database is asked, and with neither store the arm is drawn afresh.
"""

from asyncio import Future
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import orjson

from penchant.domain.decisions import DecisionRequest
from penchant.domain.errors import Unavailable
from penchant.domain.experiments import Experiment, Kept
from penchant.serving.profiles import HOLD
from penchant.serving.snapshot import Snapshot
from penchant.storage import exposures
from penchant.storage.batching import Batcher, in_thread
from penchant.storage.database import Database
from penchant.storage.hot.records import unpack
from penchant.storage.hot.store import Change, Entry, HotStore, Reply, Window
from penchant_models.experiments.policy import Facts


class Asked(NamedTuple):
    """The read that goes out with the session's."""

    experiment: Experiment
    visitor_id: str
    record: Future[Reply]


def arms_key(visitor_id: str) -> str:
    return f"penchant:arms:{visitor_id}"


def done_key(work: str) -> str:
    """Where the stamp of some work of `rebuilding` is kept."""
    return f"penchant:done:{work}"


class Arms:
    def __init__(self, store: HotStore, database: Database) -> None:
        self._store, self._database = store, database
        self._misses: Batcher[tuple[int, str], Kept | None] = Batcher("The database", self._read_misses)
        self.missed = False
        """Whether this worker gave an arm that the hot store did not take, so that its copy must be made again."""
        self.evicted = False
        """Whether the hot store may have run out of room. Its copy is then never taken for whole."""

    def ask(self, experiment: Experiment, visitor_id: str) -> Asked:
        return Asked(experiment, visitor_id, self._store.read(arms_key(visitor_id)))

    def ask_for_page(self, snapshot: Snapshot, requests: Sequence[DecisionRequest]) -> list[Asked]:
        drawing, visitor_id = snapshot.drawing, requests[0].visitor_id
        return [
            self.ask(drawing[one.placement], visitor_id) for one in requests if visitor_id and one.placement in drawing
        ]

    async def recall(self, asked: Asked, deadline: float) -> Kept | None:
        """None for a new visitor. If their arm is copied in just before the stamp is read, `settle` finds it."""
        experiment, visitor_id, record = asked
        if kept := _kept(packed := await record, experiment):
            return kept
        may_be_whole = not (isinstance(packed, Unavailable) or self.missed or self.evicted)
        if may_be_whole and isinstance(await self._store.read(done_key(experiment.tag)), bytes):
            return None
        stored = await self._misses.submit((experiment.id, visitor_id), deadline)
        return None if isinstance(stored, Unavailable) else stored

    async def settle(self, asked: Asked, facts: Facts, now: float) -> Kept | None:
        """The arm of a visitor whom `recall` did not know. Of simultaneous first requests, one draws for all."""
        experiment, visitor_id, _ = asked
        if (drawn := experiment.enrol(visitor_id, facts)) is None:
            return None
        kept = Kept(drawn.position, drawn.chances or ())
        first = Change(keep={experiment.tag: (1, _entries(kept, now))}, window=Window(0, 1, now - HOLD.seconds))
        packed = await self._store.merge(arms_key(visitor_id), first, HOLD)
        self.missed |= not isinstance(packed, bytes)
        return _kept(packed, experiment) or kept

    def publish(self, experiment: Experiment, visitors: Iterable[tuple[str, Kept]], now: float) -> list[Future[Reply]]:
        """Copies arms from the database, over any that were drawn while it was away."""
        return [
            self._store.merge(arms_key(visitor_id), Change(put={experiment.tag: _entries(kept, now)}), HOLD)
            for visitor_id, kept in visitors
        ]

    async def close(self) -> None:
        await self._misses.close(0)

    async def _read_misses(self, misses: list[tuple[int, str]]) -> Sequence[Kept | None]:
        def read() -> dict[int, dict[str, Kept]]:
            visitor_ids = [visitor_id for _, visitor_id in misses]
            with self._database.read() as connection:
                return {number: exposures.kept(connection, number, visitor_ids) for number in dict(misses)}

        found = await in_thread(read)
        return [found[number].get(visitor_id) for number, visitor_id in misses]


def _entries(kept: Kept, now: float) -> list[Entry]:
    return [(now, orjson.dumps(tuple(kept)).decode())]


def _kept(packed: Reply, experiment: Experiment) -> Kept | None:
    entries = unpack(packed).get(experiment.tag) if isinstance(packed, bytes) else None
    return Kept(*orjson.loads(entries[0][1])) if entries else None
