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

    def keep(self, value: object) -> int:
        start = self._file.seek(0, os.SEEK_END)
        pickle.dump(value, self._file, pickle.HIGHEST_PROTOCOL)
        return start

    def submit(self, work: Callable[..., Any], *handles: Any) -> int:
        return self.keep(work(*self.fetch(handles)))

    def fetch(self, handles: Sequence[Any]) -> list[Any]:
        return [self._load(start) for start in handles]

    def _load(self, start: int) -> Any:
        self._file.seek(start)
        return pickle.load(self._file)
