"""Runs heavy operations in other processes, so that a server stays small and its decisions never wait for them."""

import multiprocessing
import os
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from typing import Any, Concatenate, ParamSpec, TypeVar

from penchant.domain.errors import Unavailable
from penchant.domain.settings import Settings
from penchant.operations.installation import Installation

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

PROCESSES = 2


def apart(
    operation: Callable[Concatenate[Installation, Arguments], Result],
    installation: Installation,
    /,
    *arguments: Arguments.args,
    **keywords: Arguments.kwargs,
) -> Result:
    """`operation(installation, ...)` in the pool, which starts on first use. Blocks: call it from a thread."""
    try:
        return _pool().submit(_call, operation, installation.settings, installation.actor, arguments, keywords).result()
    except BrokenProcessPool:
        close()
        raise Unavailable("The process doing this work was killed, perhaps for want of memory. Try again.") from None


def close() -> None:
    if _pool.cache_info().currsize:
        _pool().shutdown(cancel_futures=True)
        _pool.cache_clear()


@cache
def _pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(PROCESSES, multiprocessing.get_context("spawn"), _end_with_parent)


def _end_with_parent() -> None:
    """A server that is killed cannot stop its pool, so each process watches for that."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@cache
def _installation(settings: Settings) -> Installation:
    return Installation.open(settings, "")


def _call(
    operation: Callable[..., Result], settings: Settings, actor: str, arguments: tuple[Any, ...], keywords: Any
) -> Result:
    return operation(_installation(settings).acting_as(actor), *arguments, **keywords)
