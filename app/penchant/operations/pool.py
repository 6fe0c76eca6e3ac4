"""Runs heavy operations in other processes, so that a server stays small and its decisions never wait for them."""

import logging.config
import multiprocessing
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from typing import Any, Concatenate, ParamSpec, TypeVar
from weakref import WeakSet

from penchant.domain.errors import Unavailable
from penchant.domain.settings import Settings
from penchant.operations import logs
from penchant.operations.installation import Installation
from penchant.operations.orphans import when_orphaned

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

PROCESSES = 2
START_METHOD = "spawn"
IDLE_SECONDS = 15 * 60


def apart(
    operation: Callable[Concatenate[Installation, Arguments], Result],
    installation: Installation,
    /,
    *arguments: Arguments.args,
    **keywords: Arguments.kwargs,
) -> Result:
    """`operation(installation, ...)` in the pool, which starts on first use. Blocks: call it from a thread."""
    return _shared.call(operation, installation, arguments, keywords)


def once(
    operation: Callable[Concatenate[Installation, Arguments], Result],
    installation: Installation,
    /,
    *arguments: Arguments.args,
    **keywords: Arguments.kwargs,
) -> Result:
    """The same in a process that then ends. For a server's duties, which would otherwise keep the pool for ever."""
    with closing(_Pool()) as own:
        return own.call(operation, installation, arguments, keywords)


def prepare(operation: Callable[[Installation], None], installation: Installation) -> None:
    """If the pool has not started, starts it on `operation`, and does not wait."""
    _shared.prepare(operation, installation)


def close() -> None:
    for pool in list(_pools):
        pool.close()


class _Pool:
    """Each process holds twice the server's memory, so they end when nobody has asked for anything for a while."""

    def __init__(self) -> None:
        _pools.add(self)
        self._lock = threading.Lock()
        self._executor: ProcessPoolExecutor | None = None
        self._idle: threading.Timer | None = None

    def call(
        self, operation: Callable[..., Result], installation: Installation, arguments: tuple[Any, ...], keywords: Any
    ) -> Result:
        try:
            with self._lock:
                future: Future[Result] = self._started().submit(
                    partial(_call, operation, *_identity(installation), arguments, keywords)
                )
            return future.result()
        except BrokenProcessPool:
            self.close()
            raise Unavailable(
                "The process doing this work was killed, perhaps for want of memory. Try again."
            ) from None

    def prepare(self, operation: Callable[[Installation], None], installation: Installation) -> None:
        with self._lock:
            was_started, executor = self._executor is not None, self._started()
            if not was_started:
                executor.submit(partial(_call, operation, *_identity(installation), (), {}))

    def close(self, *, cancel: bool = True) -> None:
        """Work that has begun is finished."""
        with self._lock:
            executor, self._executor = self._executor, None
            if self._idle:
                self._idle.cancel()
        if executor:
            executor.shutdown(cancel_futures=cancel)

    def _started(self) -> ProcessPoolExecutor:
        if self._idle:
            self._idle.cancel()
        self._idle = threading.Timer(IDLE_SECONDS, partial(self.close, cancel=False))
        self._idle.daemon = True
        self._idle.start()
        if self._executor is None:
            self._executor = ProcessPoolExecutor(PROCESSES, multiprocessing.get_context(START_METHOD), _begin)
        return self._executor


_pools: WeakSet[_Pool] = WeakSet()
_shared = _Pool()


def yield_to_decisions() -> None:
    """Lowers this process's priority below that of a server on the same host."""
    if sys.platform != "win32":
        os.nice(5)


def _begin() -> None:
    logging.config.dictConfig(logs.CONFIGURATION)
    yield_to_decisions()
    when_orphaned(partial(os._exit, 1))


@cache
def _installation(settings: Settings) -> Installation:
    return Installation.open(settings, "", hurried=True)


def _identity(installation: Installation) -> tuple[Settings, dict[str, Any]]:
    return installation.settings, {name: getattr(installation, name) for name in ("actor", "role", "seen", "once")}


def _call(
    operation: Callable[..., Result], settings: Settings, who: dict[str, Any], arguments: tuple[Any, ...], keywords: Any
) -> Result:
    return operation(replace(_installation(settings), **who), *arguments, **keywords)
