"""The rows of a propensity model's file, which stand beside the journal's sessions while those are too few."""

from collections.abc import Mapping

import polars as pl

from penchant.tables.roles import squeeze
from penchant.training.propensity.options import Options
from penchant.training.run import Run
from penchant.training.sent import typed

ENOUGH_OUTCOMES = 0.5
"""To stand alone, the journal needs as many rows as the file, and this share of its count of the rarer outcome."""
_ANY_DAY = pl.date(2000, 1, 1)


def inherit(run: Run[Options], before: Options, is_of_journal: bool) -> pl.DataFrame:
    """`outcome`, `weight`, `group`, `features` and perhaps `customer_id`. Empty if the outcome is now another."""
    options, forerunner = run.options, run.forerunner
    told, tells = ((one.outcome_item, one.outcome_event) for one in (before, options))
    if forerunner is None or squeeze(before.target) != squeeze(options.target) or (any(told) and told != tells):
        return pl.DataFrame()
    if is_of_journal:
        run.history.inherit(forerunner)
    else:
        sample = forerunner.rows("sample").drop("split", "score", "segment", "sensitive", strict=False)
        # A file's weights may be on any scale, and a session of the journal counts 1.
        run.history.add(sample.with_columns(pl.col("weight") / pl.mean("weight")) if before.weight else sample)
    return run.history.read()


def are_needed(rows: pl.DataFrame, bought: pl.Series) -> bool:
    def rarer(outcomes: pl.Series) -> int:
        return int(min(outcomes.sum(), (~outcomes).sum()))

    return len(bought) < len(rows) or (len(rows) > 0 and rarer(bought) < ENOUGH_OUTCOMES * rarer(rows["outcome"]))


def features(
    rows: pl.DataFrame, like: Mapping[str, pl.Series], renamed: Mapping[str, str], days: Mapping[str, tuple[str, str]]
) -> dict[str, pl.Series]:
    """The rows' features, named and typed as the journal's columns `like` are."""
    known = {squeeze(column.name): column for column in rows["features"].struct.unnest()}
    found = {}
    for name, model in like.items():
        if (column := known.get(squeeze(renamed.get(name, name)))) is not None:
            is_spelled = column.dtype == pl.String and model.dtype != pl.String
            found[name] = (typed(column, "number") if is_spelled else column).cast(model.dtype)
    own_name = {squeeze(name): name for name in like}
    for name, dates in days.items():
        if squeeze(name) in known and all(squeeze(date) in own_name for date in dates):
            # Only the count of days was kept, and any two dates that far apart give it back.
            start, end = (own_name[squeeze(date)] for date in dates)
            span = pl.duration(days=pl.lit(known[squeeze(name)]).cast(pl.Int64))
            first = pl.lit(found[start]) if start in found else pl.lit(found[end]) - span if end in found else _ANY_DAY
            both = pl.select(start=first + span * 0, end=first + span)
            found |= {start: both["start"].cast(like[start].dtype), end: both["end"].cast(like[end].dtype)}
    return found
