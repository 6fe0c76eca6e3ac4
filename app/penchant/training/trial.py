"""Kinds that learn from all of an order log leave no row unseen. So a stand-in is fitted without the latest orders."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta

import polars as pl

from penchant.domain.reading import ReadOptions
from penchant.domain.sources import JOURNAL
from penchant.tables.orders.reader import ROLES
from penchant.training.run import Options, Run, Trained
from penchant.training.stored import Stored
from penchant_models.errors import NoSignal

MOST_ATTENDED_LINES = 2_000_000
"""The stand-in doubles the time and needs all lines in memory, which somebody who waits is spared past this."""
_ZONE_MARGIN = timedelta(days=1)
"""A file's dates have no zone, and may run ahead of UTC."""


@dataclass(frozen=True)
class Trial:
    stand_in: Trained
    earlier: pl.DataFrame
    later: pl.DataFrame
    """The lines that neither the stand-in nor the live version has seen. Columns are named by role."""


def hold_trial(run: Run[Options], live: Stored, train: Callable[[Run[Options]], Trained], **changes: object) -> Trial:
    """The later half of what is dated after the live version's training is kept from the stand-in."""
    if run.cluster:
        raise NoSignal("The comparison is made in one machine's memory, and this data is on a cluster.")
    orders = run.orders
    if orders is None or not orders.tally.period:
        raise NoSignal("The data has no dates, so nothing shows which rows it has seen.")
    seen_until = live.version.trained_at.replace(tzinfo=None) + (run.data != JOURNAL) * _ZONE_MARGIN
    if max(orders.tally.period) <= seen_until:
        raise NoSignal(f"No row is dated after {seen_until:%Y-%m-%d %H:%M}, so it may have seen them all.")
    if orders.tally.lines > MOST_ATTENDED_LINES and not run.unattended:
        raise NoSignal("The data is too large to be fitted twice.")
    lines = orders.read()
    unseen = lines["date"].filter(lines["date"] > seen_until).sort()
    is_later = (lines["date"] >= unseen[len(unseen) // 2]).fill_null(False)
    run.progress("Fitting a stand-in without the latest orders")
    options = run.options.model_copy(update=changes | dict.fromkeys(orders.names.keys() & dict(run.options)))
    rows = lines.filter(~is_later)
    earlier = replace(run, rows=rows, reading=ReadOptions(), options=options, notes=[], _opened=[])
    by_role = lines.select(**{role: orders.names.get(role, pl.lit(None, pl.String)) for role in ROLES})
    return Trial(train(earlier), by_role.filter(~is_later), by_role.filter(is_later))
