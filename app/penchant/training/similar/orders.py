"""Orders by which similarity is turned into the chance of a sale."""

import polars as pl
from sqlalchemy import select, true

from penchant.domain.kinds import KINDS
from penchant.storage import models, past_orders
from penchant.storage.database import Database
from penchant.storage.orders import orders
from penchant.training.history import History
from penchant.training.stored import Stored
from penchant_models.similar.chances import MOST_ORDERS


def latest_orders(database: Database) -> list[list[str]]:
    """Each order's items: the journal's and the imported ones or, if those are few, a live model's file's as well."""
    found: list[list[str]] = []
    with database.read() as connection:
        for table, kept in (past_orders.past_orders, true()), (orders, orders.c.state == "sold"):
            query = select(table.c["items"]).where(kept).order_by(table.c.at.desc(), table.c.id).limit(MOST_ORDERS)
            found += [[line["item"] for line in lines] for lines in reversed(connection.scalars(query).all()) if lines]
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
