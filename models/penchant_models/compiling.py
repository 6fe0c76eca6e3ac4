"""Numba kernels, which are compiled once after an install, and telling the person who waits for that."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TypeVar, cast

from numba import njit
from numba.core import event

from penchant_models.config import Progress

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compiled on first use, cached on disk, and free of the GIL. It divides by zero as NumPy does."""
    return cast(Function, njit(cache=True, nogil=True, error_model="numpy")(function))


def announce_compiling(progress: Progress) -> AbstractContextManager[object]:
    """Within this context, the first kernel that is not in Numba's cache is reported as a step."""
    context: AbstractContextManager[object] = event.install_listener("numba:compile", _Announcer(progress))
    return context


class _Announcer(event.Listener):  # type: ignore[misc]
    def __init__(self, progress: Progress) -> None:
        self._progress: Progress | None = progress

    def on_start(self, started: object) -> None:
        progress, self._progress = self._progress, None
        if progress:
            progress("Compiling for this machine (only the first time; a few seconds)")

    def on_end(self, ended: object) -> None:
        pass
