"""Holds out the latest orders, and deals them by customer into three parts."""

from typing import NamedTuple

import numpy as np

from penchant_models.errors import NoSignal
from penchant_models.recommend.log import Log

HELD_OUT_SHARES = (0.15, 0.25, 0.4)
WANTED_PEOPLE = 500
"""The first of the shares that holds this many people's orders is held out, or else the last."""
PART_SHARES = (0.45, 0.2, 0.35)
MIN_PEOPLE = 12


class Split(NamedTuple):
    past: Log
    tuning: Log
    """Tunes the methods, and teaches the blend."""
    choosing: Log
    """Decides whether the blend is served."""
    testing: Log
    """Gives every figure that is reported."""
    first_day: float | None
    """The first day of the later orders, in days since 1970; None if they were drawn at random."""


def split_log(log: Log, rng: np.random.Generator) -> Split:
    by_time = (log.days == log.days.min()).mean() < 1 - HELD_OUT_SHARES[-1]
    times = log.days if by_time else rng.random(len(log.days))
    for cut in np.quantile(times, 1 - np.array(HELD_OUT_SHARES), method="higher"):
        later = times >= cut
        orders = np.flatnonzero(later)
        distinct, person = np.unique(log.people[orders], return_inverse=True)
        if len(distinct) >= WANTED_PEOPLE:
            break
    if len(distinct) < MIN_PEOPLE or log.orders[~later].nnz == 0:
        raise NoSignal(
            f"Too little data to test a recommender: the held-out orders come from {len(distinct)} customers or "
            f"anonymous orders, and {MIN_PEOPLE} are needed."
        )
    parts = np.searchsorted(np.cumsum(PART_SHARES), (rng.permutation(len(distinct)) + 0.5) / len(distinct))[person]
    tuning, choosing, testing = (log.select(orders[parts == part]) for part in range(3))
    return Split(log.select(~later), tuning, choosing, testing, float(cut) if by_time else None)
