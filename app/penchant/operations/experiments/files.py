"""Analysing a finished test, and summarising a page's history, from a table."""

from typing import TYPE_CHECKING, Literal

import polars as pl

from penchant.domain.reading import ReadOptions
from penchant.tables import roles
from penchant.tables.reader import open_table
from penchant.tables.survey import ColumnType
from penchant.tables.table import Table
from penchant_models.errors import BadInput
from penchant_models.experiments import analysis, history
from penchant_models.experiments.config import AnalysisConfig, HistoryColumns, HistoryConfig
from penchant_models.experiments.report import Analysis, History

if TYPE_CHECKING:
    from penchant.domain.placements import Audience

ROWS_A_DAY = 5
"""From this many, it is no accident if all the rows of every day are in one arm."""


def analyze(data: str, reading: ReadOptions, given: AnalysisConfig) -> Analysis:
    table = open_table(data, reading)
    arm, metric = table.column("arm", given.arm), table.column("metric", given.metric)
    covariate = given.covariate and table.column("covariate", given.covariate)
    by = tuple(table.column("by", name) for name in given.by)
    day = table.column("day", given.day) if given.day else None if given.visitor else _randomised_day(table, arm)
    visitor = None if day and not given.visitor else table.optional_column("visitor", given.visitor)
    attributes: list[tuple[str | None, ColumnType]] = [
        (name, "auto" if _is_a_quantity(table, name) else "text") for name in by
    ]
    frame = _read(
        table, *attributes, (covariate, "auto"), (day, "date"), (visitor, "id"), (metric, "auto"), (arm, "id")
    )
    if frame[metric].has_nulls():  # The other measures tell a row that was not recorded from one with nothing bought.
        others = [name for name in table.columns if name not in frame.columns]
        frame = frame.hstack(table.read(dict.fromkeys(others, "text"))) if others else frame
    names = {"arm": arm, "metric": metric, "covariate": covariate, "by": by, "day": day, "visitor": visitor}
    result = analysis.analyze(frame, given.model_copy(update=names))
    return result.model_copy(update={"notes": [*table.notes, *result.notes]})


def _is_a_quantity(table: Table, column: str) -> bool:
    """Whether it is a number with too many values to show each."""
    values = table.read({column: "auto"})[column]
    return values.dtype.is_numeric() and values.n_unique() > analysis.MAX_LEVELS


def _randomised_day(table: Table, arm: str) -> str | None:
    """The date column, if the arm changes only between days. Counting such rows one by one would overstate the test."""
    for name in roles.candidates("date", table.columns)[:1]:
        day = pl.col(name).str.replace(r"[ T]\d+:\d.*", "")
        rows = table.read({name: "text", arm: "id"}).select(day, arm).drop_nulls() if name != arm else pl.DataFrame()
        days = rows[name].n_unique() if rows.height else 0
        if 0 < ROWS_A_DAY * days <= rows.height and rows.n_unique() == days:
            table.notes.add(f"All the rows of a day in {name} are in one arm, so days are what is compared.")
            return name
    return None


def summarise(
    data: str, reading: ReadOptions, named: HistoryColumns, unit: Literal["visitor", "day"], audience: "Audience | None"
) -> tuple[History, list[str]]:
    """The history of an audience's rows, or of all, and what was chosen in reading it."""
    from penchant_models.audiences.selection import select

    table = open_table(data, reading)
    visitors = named.visitors and table.column("visitors", named.visitors)
    config = HistoryConfig(
        date=table.column("date", named.date),
        metric=table.column("metric", named.metric),
        visitor=None if visitors else table.optional_column("visitor", named.visitor),
        visitors=visitors,
    )
    features = {table.column("audience", name): name for name in (audience.rule.features if audience else ())}
    tested: list[tuple[str | None, ColumnType]] = [(name, "auto") for name in features]
    frame = _read(
        table, *tested, (config.visitor, "id"), (visitors, "number"), (config.metric, "auto"), (config.date, "date")
    )
    if audience:
        frame = frame.filter(select(audience.rule, frame.select(list(features)).rename(features)))
        if frame.is_empty():
            raise BadInput(f"No row of the history is in the audience {audience.name!r}.", "audience")
    return history.summarise(frame, config, unit), list(table.notes)


def _read(table: Table, *columns: tuple[str | None, ColumnType]) -> pl.DataFrame:
    return table.read({name: kind for name, kind in columns if name})
