"""Keeps one bad row, model or experiment from stopping a duty for all the others."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from penchant.domain.errors import Unavailable

Item = TypeVar("Item")
Result = TypeVar("Result")

log = logging.getLogger(__name__)
counters: list[Callable[[], object]] = []
"""Each is called for every row that is stepped over. A server adds its metric."""


@contextmanager
def stepping_over(what: str) -> Iterator[None]:
    """For a duty that passes each row once. A fault in the block is logged and counted, unless a store is down.

    A statement belongs outside the block, since its fault is known as an outage only once its connection is left.
    """
    try:
        yield
    except Unavailable:
        raise
    except Exception:
        log.exception("Stepped over %s.", what)
        for count in counters:
            count()


def for_each(items: Iterable[Item], act: Callable[[Item], Result]) -> list[Result]:
    """For a duty that will meet the same items again. Every one has its turn, and then the first fault is raised."""
    results, errors = [], []
    for item in items:
        try:
            results.append(act(item))
        except Exception as error:
            errors.append(error)
    if errors:
        raise errors[0]
    return results
