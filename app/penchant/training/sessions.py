"""The journal as one row per session: its first decision, its outcome, and how much it counts."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Self

import polars as pl
from sqlalchemy import Select

from penchant.domain.outcomes import JournalOptions
from penchant.storage import training_queries
from penchant.storage.database import Database
from penchant.storage.frames import select_frames
from penchant_models.frames import folded
from penchant_models.values import fold

MAX_WEIGHT = 100
"""Spared by two holdbacks of 5%, a session would stand for 400, and a few such would outweigh all the others."""
LINES = pl.List(pl.Struct({"item": pl.String, "quantity": pl.Float64, "price": pl.Float64}))
_FEW = 0.02
_LONGEST_SESSION = timedelta(days=1)


@dataclass(frozen=True)
class Outcome:
    """An event of the type `any_event`, or one of the type `item_event` that has one of `items`."""

    any_event: str | None
    item_event: str
    items: tuple[str, ...]

    @classmethod
    def of(cls, options: JournalOptions, target: str, offer: str | None) -> Self:
        if options.outcome_item:
            return cls(None, options.outcome_event or "purchase", tuple(map(fold, options.outcome_item)))
        if options.outcome_event:
            return cls(options.outcome_event, options.outcome_event, ())
        return cls(fold(target), "purchase", (fold(offer or target),))

    def describe(self) -> str:
        ways = [f"a {self.item_event} of {' or '.join(self.items)}"] if self.items else []
        return ", or ".join([*ways, f"an event of the type {self.any_event}"] if self.any_event else ways)

    def among(self, events: pl.DataFrame) -> pl.DataFrame:
        """A return is no purchase."""
        line = pl.element().struct
        wanted = folded(line["item"]).is_in(self.items) & (line["quantity"] > 0)
        has_item = pl.col("items").str.json_decode(LINES).list.eval(wanted).list.any()
        as_such = (pl.col("type") == (self.any_event or "")) & (pl.col("value").fill_null(0) >= 0)
        return events.filter(as_such | ((pl.col("type") == self.item_event) & has_item))


def gather(
    database: Database, query: Select[Any], each: Callable[[pl.DataFrame], pl.DataFrame] = lambda batch: batch
) -> pl.DataFrame:
    return pl.concat(map(each, select_frames(database, query)), rechunk=True)


def first_decisions(
    database: Database, since: datetime, until: datetime, placement: str | None, most: int
) -> tuple[pl.DataFrame, int]:
    """Up to `most` sessions, oldest first, with their ids, `at` and `features`; and how many there are in all."""
    chosen = training_queries.first_of_session(since, until, placement)
    with database.read() as connection:
        total = training_queries.count(connection, chosen)
    rows = gather(database, training_queries.every_nth(chosen, max(1, math.ceil(total / most))))
    return rows.sort("at", "session_id").unique("session_id", keep="first", maintain_order=True), total


def with_outcomes(
    database: Database, sessions: pl.DataFrame, since: datetime, outcome: Outcome, window: timedelta
) -> pl.DataFrame:
    """Adds `bought` and `weight`, which is 0 for a session that was targeted before its outcome was settled.

    A session that a back end began takes the `address_hash` of a browser that reported its outcome.
    """
    starts = sessions.select("session_id", start="at")
    query = training_queries.session_events({outcome.item_event, outcome.any_event or outcome.item_event}, since)
    in_window = pl.col("at").is_between(pl.col("start"), pl.col("start") + window)
    bought = (
        gather(database, query, lambda events: outcome.among(events).select("session_id", "at", "address_hash"))
        .join(starts, "session_id")
        .filter(in_window)
        .group_by("session_id")
        .agg(bought_at=pl.min("at"), reported_from=pl.max("address_hash"))
    )
    sessions = sessions.join(bought, "session_id", "left", maintain_order="left")
    ends = sessions.select("session_id", end=pl.coalesce("bought_at", pl.col("at") + window))
    weights = _weights(gather(database, training_queries.targeting(since - _LONGEST_SESSION)), ends)
    return sessions.join(weights, "session_id", "left", maintain_order="left").with_columns(
        pl.col("weight").fill_null(1),
        pl.coalesce("address_hash", "reported_from"),
        bought=pl.col("bought_at").is_not_null(),
    )


def all_represented(weights: pl.Series) -> bool:
    """Whether enough sessions were held back to stand for the targeted ones. In the mean, weights add up to 1 a row."""
    values = weights.to_numpy()
    if not (values > 1).any():
        return bool((values == 0).sum() <= _FEW * len(values))
    return bool(values[values > 1].sum() >= (values != 1).sum() / 2 - _FEW * len(values))


def _weights(targeting: pl.DataFrame, ends: pl.DataFrame) -> pl.DataFrame:
    """One placement draws its lot for a visitor once. Several draw theirs independently, so their weights multiply."""
    weight = pl.col("weight")
    return (
        targeting.join(ends, "session_id")
        .filter(pl.col("at") <= pl.col("end"))
        .group_by("session_id", "placement")
        .agg(weight.max() * (weight.min() > 0))
        .group_by("session_id")
        .agg(weight.product().clip(upper_bound=MAX_WEIGHT))
    )
