"""The one writer of the journal, which commits the decisions and events of concurrent requests together.

While the database is away, events are refused, since their senders can try again. Decisions have already been acted
on, so they wait in a bounded backlog that is written as soon as the database is back. From its first
commit on, new requests no longer wait behind the backlog: they take turns with it.
"""

import asyncio
import logging
import threading
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Sequence
from itertools import islice
from math import inf
from time import monotonic
from typing import NamedTuple, TypeAlias

from penchant.domain.errors import Unavailable
from penchant.domain.experiments import Exposure
from penchant.serving import metrics
from penchant.storage import late
from penchant.storage.batching import Batcher, in_thread
from penchant.storage.database import Database
from penchant.storage.events import EventRow
from penchant.storage.intake import Fate
from penchant.storage.journal_writer import JournalWriter
from penchant.storage.stepping import stepping_over

MAX_BACKLOG_BYTES = 64 * 2**20
BACKLOG_COMMIT_ROWS = 250
SCREENED_ROWS = 2000
"""So many are written before the backlog is searched for erased people again."""
RETRY_SECONDS = 0.25

log = logging.getLogger(__name__)


class Decided(NamedTuple):
    row: bytes
    exposure: Exposure | None
    labels: tuple[str, str]
    """The placement and the experience."""


class _Page(NamedTuple):
    decided: Sequence[Decided]
    due: float = 0
    """When its reply goes out at the latest, by `time.monotonic`. From then on, its events may come before it."""


Entry: TypeAlias = _Page | Sequence[EventRow]
Outcome: TypeAlias = list[Fate] | Unavailable
"""What became of each of an entry's events."""
Screen: TypeAlias = Callable[[Sequence[bytes]], Awaitable[set[bytes]]]
"""Says which of the backlog's rows are of people who have been erased since."""


class Journal:
    def __init__(
        self,
        database: Database,
        erased_among: Screen,
        max_backlog_bytes: int = MAX_BACKLOG_BYTES,
        counts_displays: Callable[[], bool] = bool,
    ) -> None:
        """`counts_displays` says whether an experiment does so now. Then they are kept as events, for it to find."""
        self._database, self._erased_among, self._counts_displays = database, erased_among, counts_displays
        self._writer, self._writing = JournalWriter(database), threading.Lock()
        self._batcher: Batcher[Entry, Outcome] = Batcher("The database", self._run)
        self._backlog: deque[Decided] = deque()
        self._room = max_backlog_bytes
        self._overdue: list[bytes] = []
        """Decisions that were committed after their reply, and whose events have yet to be told of them."""
        self._failing = False
        self._catching_up: asyncio.Task[None] | None = None

    @property
    def away(self) -> bool:
        """Whether there is no point in waiting for the database."""
        return self._failing or self._batcher.stalled

    @property
    def behind(self) -> bool:
        return self._catching_up is not None or self.away

    async def add_decisions(self, decided: Sequence[Decided], deadline: float) -> bool:
        """Whether they were committed by the deadline. If not, they still will be."""
        if self.away:
            self._hold(decided)
            return False
        return not isinstance(await self._batcher.submit(_Page(decided, deadline), deadline), Unavailable)

    async def add_events(self, rows: Sequence[EventRow], deadline: float) -> list[Fate]:
        """What became of each. Waits for the outcome, even past the deadline at which later calls are refused."""
        if self.away:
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
            outcomes = await in_thread(self._commit, entries)
        except Unavailable:
            self._hold(_decisions_of(entries))
            self._failing = bool(self._backlog)
            raise
        now = monotonic()
        if overdue := [one.row for one in _decisions_of(entries, due_before=now)]:
            self._overdue += overdue
            self._begin_catching_up()
        return outcomes

    def _hold(self, decisions: Sequence[Decided]) -> None:
        for decided in decisions:
            if len(decided.row) > self._room:
                metrics.JOURNAL_DROPPED.labels("overflow").inc()
                continue
            self._room -= len(decided.row)
            self._backlog.append(decided)
            metrics.JOURNAL_WAITING.inc()
            self._begin_catching_up()

    def _begin_catching_up(self) -> None:
        if self._catching_up is None:
            self._catching_up = asyncio.create_task(self._catch_up())

    async def _catch_up(self) -> None:
        try:
            while self._backlog or self._overdue:
                try:
                    await self._write_backlog()
                    await self._follow_overdue()
                except Unavailable:
                    await asyncio.sleep(RETRY_SECONDS)
        finally:
            self._catching_up, self._failing = None, False

    async def _write_backlog(self) -> None:
        if self._backlog:
            self._drop(await self._erased_among([decided.row for decided in self._backlog]))
        self._failing &= bool(self._backlog)
        screened = list(islice(self._backlog, SCREENED_ROWS))
        for start in range(0, len(screened), BACKLOG_COMMIT_ROWS):
            held = screened[start : start + BACKLOG_COMMIT_ROWS]
            await in_thread(self._commit, [_Page([decided]) for decided in held])
            self._failing = False
            self._room += sum(len(self._backlog.popleft().row) for _ in held)
            self._overdue += [decided.row for decided in held]
            metrics.JOURNAL_WAITING.dec(len(held))

    async def _follow_overdue(self) -> None:
        for _ in range(0, len(self._overdue), BACKLOG_COMMIT_ROWS):
            rows = self._overdue[:BACKLOG_COMMIT_ROWS]
            with stepping_over("the events that came before their decisions"):
                await in_thread(late.follow_decisions, self._database, rows)
            del self._overdue[: len(rows)]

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
        except Unavailable:
            raise
        except Exception:
            if len(entries) > 1:
                return [outcome for entry in entries for outcome in self._commit([entry])]
            log.exception("A row of the journal could not be stored.")
            metrics.JOURNAL_DROPPED.labels("refused").inc(len(_decisions_of(entries)) or 1)
            return [Unavailable("The database refused the row.")]

    def _write(self, entries: Sequence[Entry]) -> list[Outcome]:
        decided = _decisions_of(entries)
        events = [row for entry in entries if not isinstance(entry, _Page) for row in entry]
        exposed = [entry.exposure for entry in decided if entry.exposure]
        with self._writing:
            fates = iter(
                self._writer.write(
                    [entry.row for entry in decided], exposed, events, whole_displays=self._counts_displays()
                )
            )
        metrics.JOURNAL_COMMITS.inc()
        for labels, count in Counter(entry.labels for entry in decided).items():
            metrics.DECISIONS.labels(*labels).inc(count)
        return [[] if isinstance(entry, _Page) else list(islice(fates, len(entry))) for entry in entries]


def _decisions_of(entries: Sequence[Entry], due_before: float = inf) -> list[Decided]:
    return [one for entry in entries if isinstance(entry, _Page) and entry.due < due_before for one in entry.decided]
