"""Running jobs that release the GIL side by side, where that pays."""

import os
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import polars as pl

Task = TypeVar("Task")
Result = TypeVar("Result")
WORTH_THREADS = 250_000


def threads_for(rows: int) -> int:
    """As many as Polars uses, unless starting them would take longer than the work on so few rows."""
    return pl.thread_pool_size() if rows >= WORTH_THREADS else 1


def spread(job: Callable[[Task], Result], tasks: Iterable[Task], threads: int) -> Generator[Result, None, None]:
    """Maps a job over tasks in threads. Tasks that have not begun when the caller stops reading are dropped.

    The pool ends with the call, so a process may fork at any time.
    """
    if threads == 1:
        yield from map(job, tasks)
    else:
        with ThreadPoolExecutor(threads) as pool:
            yield from pool.map(job, tasks)


def in_threads(job: Callable[[Task], Result], tasks: Iterable[Task]) -> list[Result]:
    """The results in order, from every core."""
    return list(spread(job, tasks, os.cpu_count() or 1))
