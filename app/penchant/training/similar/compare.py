"""A catalogue says nothing of behaviour, so two versions are compared on what sessions viewed and bought together."""

from datetime import timedelta

import polars as pl

from penchant.storage import training_queries
from penchant.training.comparison import Comparison
from penchant.training.offer_comparison import on_orders
from penchant.training.run import Run
from penchant.training.sessions import LINES, gather
from penchant.training.similar.options import Options
from penchant.training.stored import Stored
from penchant_models.frames import folded

PERIOD = timedelta(days=30)


def compare(run: Run[Options], new: Stored, live: Stored) -> Comparison:
    def lines(events: pl.DataFrame) -> pl.DataFrame:
        named = events.select(pl.col("items").str.json_decode(LINES), person="session_id").explode("items")
        return named.select("person", folded(pl.col("items").struct["item"])).drop_nulls()

    seen = gather(run.database, training_queries.session_events(("view", "cart", "purchase"), run.now - PERIOD), lines)
    sessions = seen.unique().group_by("person").agg("item").filter(pl.col("item").list.len() > 1).sort("person")
    return on_orders(new.scorer, live.scorer, sessions, "sessions with several items")
