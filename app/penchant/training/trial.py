"""Kinds that learn from all of an order log leave no row unseen. So a stand-in is fitted without the latest orders."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import polars as pl

from penchant.domain.sources import JOURNAL
from penchant.tables.survey import ColumnType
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


def hold_trial(
    run: Run[Options],
    live: Stored,
    train: Callable[[Run[Options]], Trained],
    roles: dict[str, ColumnType],
    **changes: object,
) -> Trial:
    """The later half of what is dated after the live version's training is kept from the stand-in."""
    if run.cluster:
        raise NoSignal("The comparison is made in one machine's memory, and this data is on a cluster.")
    table = run.table
    columns = {role: table.optional_column(role, getattr(run.options, role)) for role in ("date", *roles)}
    if columns["date"] is None:
        raise NoSignal("The data has no dates, so nothing shows which rows it has seen.")
    start = _start_of_later_lines(run, live, columns["date"])
    found = {role: name for role, name in columns.items() if name}
    lines = table.read({name: roles.get(role, "date") for role, name in found.items()}).select(**found)
    lines = lines.with_columns(pl.lit(None, pl.String).alias(role) for role in roles if role not in found)
    is_later = (lines["date"] >= start).fill_null(False)
    run.progress("Fitting a stand-in without the latest orders")
    cells = table.read({**dict.fromkeys(table.columns, "text"), columns["date"]: "date"})
    options = run.options.model_copy(update=changes)
    earlier = replace(run, rows=cells.filter(~is_later), options=options, notes=[], _opened=[])
    return Trial(train(earlier), lines.filter(~is_later), lines.filter(is_later))


def _start_of_later_lines(run: Run, live: Stored, column: str) -> datetime:
    seen_until = live.version.trained_at.replace(tzinfo=None) + (run.data != JOURNAL) * _ZONE_MARGIN
    lines, unseen = 0, []
    for batch in run.table.batches({column: "date"}):
        if (lines := lines + len(batch)) > MOST_ATTENDED_LINES and not run.unattended:
            raise NoSignal("The data is too large to be fitted twice.")
        unseen.append(batch[column].filter(batch[column] > seen_until))
    if (dates := pl.concat(unseen).sort()).is_empty():
        raise NoSignal(f"No row is dated after {seen_until:%Y-%m-%d %H:%M}, so it may have seen them all.")
    start: datetime = dates[len(dates) // 2]
    return start
