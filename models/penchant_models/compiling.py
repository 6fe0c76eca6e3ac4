"""Telling the person who waits that Numba is compiling, which it does once after an install."""

from contextlib import AbstractContextManager

from numba.core import event

from penchant_models.config import Progress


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
            progress("Compiling for this machine (only the first time; about 10 seconds)")

    def on_end(self, ended: object) -> None:
        pass
