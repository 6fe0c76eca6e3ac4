"""Orders by which similarity is turned into the chance of a sale."""

import polars as pl

from penchant.domain.kinds import KINDS
from penchant.storage import models, past_orders
from penchant.storage.database import Database
from penchant.training.history import History
from penchant.training.stored import Stored
from penchant_models.similar.chances import MOST_ORDERS


def latest_orders(database: Database) -> list[list[str]]:
    """Each order's items: the journal's and the imported ones or, if those are few, a live model's file's as well."""
    with database.read() as connection:
        found = past_orders.latest_items(connection, MOST_ORDERS)
        versions = [version for version in models.live_versions(connection) if KINDS[version.kind].learns_from_orders]
    for version in versions if len(found) < MOST_ORDERS else ():
        history = History()
        history.inherit(Stored(database, version))
        lines = History(history.parts[-1:]).read()
        if {"order", "item"} <= set(lines.columns) and "viewed" not in lines:
            lines = lines.remove(pl.col("quantity") <= 0) if "quantity" in lines else lines
            in_file = lines.drop_nulls(["order", "item"]).group_by("order", maintain_order=True).agg("item")
            return [*in_file["item"].tail(MOST_ORDERS).to_list(), *found]
    return found
