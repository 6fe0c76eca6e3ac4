"""A temporary file as the place where parts are kept, for work on one machine that does not fit its memory."""

import os
import pickle
import weakref
from collections.abc import Callable, Sequence
from tempfile import TemporaryFile
from typing import Any


class OnDisk:
    """A `penchant_models.parts.Runner`. The file has no name, so it never outlives this process."""

    def __init__(self) -> None:
        self._file = TemporaryFile()  # noqa: SIM115 (it lasts as long as any part does)
        weakref.finalize(self, self._file.close)
        self._last_loaded: dict[int, Any] = {}

    def keep(self, value: object) -> int:
        start = self._file.seek(0, os.SEEK_END)
        pickle.dump(value, self._file, pickle.HIGHEST_PROTOCOL)
        return start

    def submit(self, work: Callable[..., Any], *handles: Any) -> int:
        return self.keep(work(*self.fetch(handles)))

    def fetch(self, handles: Sequence[Any]) -> list[Any]:
        return [self._load(start) for start in handles]

    def _load(self, start: int) -> Any:
        """A value that is taken apart piece by piece is read once."""
        if start not in self._last_loaded:
            self._file.seek(start)
            self._last_loaded = {start: pickle.load(self._file)}
        return self._last_loaded[start]
