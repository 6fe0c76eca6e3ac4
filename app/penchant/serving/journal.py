"""The one writer of the journal, which commits the decisions and events of concurrent requests together.

While the database is away, events are refused, since their senders can try again. Decisions have already been acted
on, so they wait in a bounded backlog that is written as soon as the database is back.
"""

import asyncio
import logging
import threading
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Sequence
from itertools import islice
from time import monotonic
from typing import NamedTuple, TypeAlias

from sqlalchemy.exc import DataError

from penchant.domain.errors import Unavailable
from penchant.domain.experiments import Exposure
from penchant.serving import metrics
from penchant.storage import late
from penchant.storage.batching import Batcher, in_thread
from penchant.storage.database import Database
from penchant.storage.events import EventRow
from penchant.storage.intake import Fate
from penchant.storage.journal_writer import JournalWriter

MAX_BACKLOG_BYTES = 64 * 2**20
BACKLOG_COMMIT_ROWS = 2000
RETRY_SECONDS = 0.25

log = logging.getLogger(__name__)


class Decided(NamedTuple):
    row: bytes
    exposure: Exposure | None
    labels: tuple[str, str]
    """The placement and the experience."""
    due: float = 0
    """When its reply goes out at the latest, by `time.monotonic`. From then on, its events may come before it."""


Entry: TypeAlias = Decided | Sequence[EventRow]
Outcome: TypeAlias = list[Fate] | Unavailable
"""What became of each of an entry's events."""
Screen: TypeAlias = Callable[[Sequence[bytes]], Awaitable[set[bytes]]]
"""Says which of the backlog's rows are of people who have been erased since."""


class Journal:
    def __init__(self, database: Database, erased_among: Screen, max_backlog_bytes: int = MAX_BACKLOG_BYTES) -> None:
        self._database, self._erased_among = database, erased_among
        self._writer, self._writing = JournalWriter(database), threading.Lock()
        self._batcher: Batcher[Entry, Outcome] = Batcher("The database", self._run)
        self._backlog: deque[Decided] = deque()
        self._room = max_backlog_bytes
        self._catching_up: asyncio.Task[None] | None = None

    @property
    def behind(self) -> bool:
        return bool(self._backlog) or self._batcher.stalled

    async def add_decision(self, decided: Decided, deadline: float) -> bool:
        """Whether it was committed by the deadline. If not, it still will be."""
        if self.behind:
            self._hold(decided)
            return False
        return not isinstance(await self._batcher.submit(decided._replace(due=deadline), deadline), Unavailable)

    async def add_events(self, rows: Sequence[EventRow], deadline: float) -> list[Fate]:
        """What became of each. Waits for the outcome, even past the deadline at which later calls are refused."""
        if self.behind:
            raise Unavailable("The database is not available.")
        outcome = await self._batcher.submit(rows, deadline, patient=True)
        if isinstance(outcome, Unavailable):
            raise outcome
        return outcome

    async def close(self, patience_seconds: float) -> None:
        await self._batcher.close(patience_seconds)
        if task := self._catching_up:
            await asyncio.wait([task], timeout=patience_seconds)
            task.cancel()
        if self._backlog:
            log.error("Stopping with %d decisions that the database never took.", len(self._backlog))
            metrics.JOURNAL_DROPPED.labels("shutdown").inc(len(self._backlog))
        if not self._writing.locked():  # if it is, the database is frozen, and the connection ends with the process
            self._writer.close()

    async def _run(self, entries: list[Entry]) -> Sequence[Outcome]:
        try:
            return await in_thread(self._commit, entries)
        except Unavailable:
            for entry in entries:
                if isinstance(entry, Decided):
                    self._hold(entry)
            raise

    def _hold(self, decided: Decided) -> None:
        if len(decided.row) > self._room:
            metrics.JOURNAL_DROPPED.labels("overflow").inc()
            return
        self._room -= len(decided.row)
        self._backlog.append(decided._replace(due=0))
        metrics.JOURNAL_WAITING.inc()
        if self._catching_up is None:
            self._catching_up = asyncio.create_task(self._catch_up())

    async def _catch_up(self) -> None:
        try:
            while self._backlog:
                try:
                    self._drop(await self._erased_among([decided.row for decided in self._backlog]))
                    held = list(islice(self._backlog, BACKLOG_COMMIT_ROWS))
                    await in_thread(self._commit, held)
                except Unavailable:
                    await asyncio.sleep(RETRY_SECONDS)
                    continue
                self._room += sum(len(self._backlog.popleft().row) for _ in held)
                metrics.JOURNAL_WAITING.dec(len(held))
        finally:
            self._catching_up = None

    def _drop(self, rows: set[bytes]) -> None:
        if rows:
            sizes = [len(decided.row) for decided in self._backlog if decided.row in rows]
            self._backlog = deque(decided for decided in self._backlog if decided.row not in rows)
            self._room += sum(sizes)
            metrics.JOURNAL_WAITING.dec(len(sizes))

    def _commit(self, entries: Sequence[Entry]) -> list[Outcome]:
        """Runs in a thread. An entry that the database will never take is set aside, so that it blocks no other."""
        try:
            return self._write(entries)
        except DataError:
            if len(entries) > 1:
                return [outcome for entry in entries for outcome in self._commit([entry])]
            log.error("The database refused a row of the journal.")
            metrics.JOURNAL_DROPPED.labels("refused").inc()
            return [Unavailable("The database refused the row.")]

    def _write(self, entries: Sequence[Entry]) -> list[Outcome]:
        decided = [entry for entry in entries if isinstance(entry, Decided)]
        events = [row for entry in entries if not isinstance(entry, Decided) for row in entry]
        exposed = [entry.exposure for entry in decided if entry.exposure]
        with self._writing:
            fates = iter(self._writer.write([entry.row for entry in decided], exposed, events))
        now = monotonic()
        if overdue := [entry.row for entry in decided if entry.due < now]:
            late.follow_decisions(self._database, overdue)
        metrics.JOURNAL_COMMITS.inc()
        for labels, count in Counter(entry.labels for entry in decided).items():
            metrics.DECISIONS.labels(*labels).inc(count)
        return [[] if isinstance(entry, Decided) else list(islice(fates, len(entry))) for entry in entries]
