"""Ends a process whose parent was killed, and so could not stop it."""

import threading
from collections.abc import Callable
from multiprocessing import parent_process


def when_orphaned(end: Callable[[], object], outlive_parent: Callable[[], object] | None = None) -> None:
    """Calls `end`, from a thread, once the parent has gone.

    `outlive_parent` returns only then. A process that `multiprocessing` started needs none.
    """
    parent = parent_process()
    if wait := outlive_parent or (parent.join if parent else None):
        threading.Thread(target=lambda: (wait(), end()), daemon=True).start()
