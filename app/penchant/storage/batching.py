"""Turns many small calls into few large ones, and stops waiting for a store that does not answer.

One batch is in flight at a time, and whatever arrives meanwhile forms the next. So a lone call leaves at once, and
batches grow by themselves with the load. Redis pipelines, the journal's commits and profile reads all go this way.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from time import monotonic
from typing import Generic, TypeVar

import anyio.to_thread

from penchant.domain.errors import Unavailable

Item = TypeVar("Item")
Result = TypeVar("Result")

TIMER_SLACK_SECONDS = 0.01
_THREAD_TASK = "work in a thread"

log = logging.getLogger(__name__)


async def in_thread(work: Callable[..., Result], *arguments: object) -> Result:
    """Runs blocking work in a thread that neither queues behind other work nor keeps the process from ending.

    The work goes on if its caller is cancelled.
    """
    task = asyncio.create_task(
        anyio.to_thread.run_sync(work, *arguments, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1)),
        name=_THREAD_TASK,
    )
    try:
        await asyncio.wait([task])
    except asyncio.CancelledError:
        # Left unread, an error would be logged with its text, which could hold anything.
        task.add_done_callback(lambda done: done.cancelled() or done.exception())
        raise
    return task.result()


async def finish_threads(patience_seconds: float) -> None:
    """Lets the work of cancelled callers end, for so long, so that it does not open a store that has been closed."""
    if tasks := [task for task in asyncio.all_tasks() if task.get_name() == _THREAD_TASK]:
        await asyncio.wait(tasks, timeout=patience_seconds)


@dataclass(slots=True)
class _Batch(Generic[Item, Result]):
    items: list[Item] = field(default_factory=list)
    waiters: list[asyncio.Future[Result | Unavailable]] = field(default_factory=list)
    hurried: list[asyncio.Future[Result | Unavailable]] = field(default_factory=list)
    deadline: float = float("inf")
    timer: asyncio.TimerHandle | None = None
    overdue: bool = False

    def answer(self, results: Sequence[Result | Unavailable]) -> None:
        if self.timer:
            self.timer.cancel()
        for waiter, result in zip(self.waiters, results, strict=True):
            if not waiter.done():
                waiter.set_result(result)

    def expire(self, error: Unavailable) -> None:
        self.overdue = True
        for waiter in self.hurried:
            if not waiter.done():
                waiter.set_result(error)


class Batcher(Generic[Item, Result]):
    """`run` gives one result for each item, or raises `Unavailable`.

    A failure is a future's result and not its exception, so that a caller may send an item and never look back.
    Items are run even if their callers have stopped waiting.
    """

    def __init__(self, what: str, run: Callable[[list[Item]], Awaitable[Sequence[Result | Unavailable]]]) -> None:
        self._run = run
        self._late = Unavailable(f"{what} did not answer in time")
        self._next: _Batch[Item, Result] = _Batch()
        self._flying: _Batch[Item, Result] | None = None
        self._task: asyncio.Task[None] | None = None

    @property
    def stalled(self) -> bool:
        """Whether a batch is past its deadline, so that there is no point in waiting behind it."""
        return self._next.overdue or (self._flying is not None and self._flying.overdue)

    def submit(self, item: Item, deadline: float, *, patient: bool = False) -> asyncio.Future[Result | Unavailable]:
        """A future that is done by `deadline`, on the clock of `time.monotonic`. While stalled, the item is refused.

        A patient caller's deadline marks the batch as overdue all the same, but its future waits for the outcome.
        """
        loop, batch = asyncio.get_running_loop(), self._next
        waiter: asyncio.Future[Result | Unavailable] = loop.create_future()
        if self.stalled:
            waiter.set_result(self._late)
            return waiter
        batch.items.append(item)
        batch.waiters.append(waiter)
        if not patient:
            batch.hurried.append(waiter)
        if deadline < batch.deadline - TIMER_SLACK_SECONDS:
            if batch.timer:
                batch.timer.cancel()
            batch.deadline = deadline
            batch.timer = loop.call_later(deadline - monotonic(), batch.expire, self._late)
        if self._task is None:
            self._task = loop.create_task(self._fly())
        return waiter

    async def close(self, patience_seconds: float) -> None:
        """Lets what was submitted finish, for so long."""
        if task := self._task:
            await asyncio.wait([task], timeout=patience_seconds)
            task.cancel()

    async def _fly(self) -> None:
        try:
            while self._next.items:
                self._flying = batch = self._next
                self._next = _Batch()
                try:
                    batch.answer(await self._run(batch.items))
                except Unavailable as error:
                    batch.answer([error] * len(batch.items))
                except Exception:
                    log.exception("A batch failed.")
                    batch.answer([Unavailable("A store failed. The server's log says where.")] * len(batch.items))
        finally:
            self._flying = self._task = None
