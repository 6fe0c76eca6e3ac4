"""The journal's purchase events as order lines."""

from collections.abc import Sequence

import polars as pl

from penchant.storage import training_queries
from penchant.storage.database import Database
from penchant.training.sent import as_texts
from penchant.training.sessions import LINES, gather
from penchant_models.errors import NoSignal
from penchant_models.frames import folded
from penchant_models.values import fold

COLUMNS = {"order": "order", "customer": "customer_id", "date": "date", "item": "item", "quantity": "quantity"}
"""The column of each role."""


def read_orders(database: Database, features: Sequence[str] = ()) -> pl.DataFrame:
    """`order`, `customer_id`, `visitor_id`, `date` (in UTC), `value`, `items`, and a column for each of `features`."""

    def with_features(batch: pl.DataFrame) -> pl.DataFrame:
        if not features:
            return batch
        own, session = (as_texts(batch[column], map(fold, features)) for column in ("features", "session_features"))
        added = {name: own[fold(name)].fill_null(session[fold(name)]) for name in features}
        return batch.drop("features", "session_features").with_columns(**added)

    orders = gather(database, training_queries.purchases(with_features=bool(features)), with_features)
    if orders.is_empty():
        raise NoSignal("The journal has no purchase events yet.")
    return orders.sort("at", "order").with_columns(date=pl.col("at").dt.replace_time_zone(None)).drop("at")


def read_lines(database: Database, features: Sequence[str] = ()) -> pl.DataFrame:
    """A row for each item of each order, with its `item`, `quantity` and `price`."""
    orders = read_orders(database, features).drop("value").with_columns(pl.col("items").str.json_decode(LINES))
    lines = orders.explode("items").unnest("items").drop_nulls("item")
    if lines.is_empty():
        raise NoSignal("None of the journal's purchase events names an item.")
    return lines


def with_labels(lines: pl.DataFrame, database: Database) -> pl.DataFrame:
    """Adds `item_name` and `item_category` from the catalogue."""
    labels = gather(database, training_queries.catalogue()).select("folded", item_name="name", item_category="category")
    return (
        lines.with_columns(folded=folded(pl.col("item")))
        .join(labels, "folded", "left", maintain_order="left")
        .drop("folded")
    )
