"""The two list columns of a hit: its events, and its products (`category;product;quantity;price;…`)."""

import polars as pl

from penchant.tables.feeds.lookups import PURCHASE

_ESCAPED = {"^^": "\x03", "^,": "\x04", "^;": "\x05", "^=": "\x06"}
_RESTORED = {stand_in: escape[1] for escape, stand_in in _ESCAPED.items()}


def has_event(event_id: str) -> pl.Expr:
    """Whole items are compared, so 1 is not found in 100 or 201=1. A purchase sent again is no purchase."""
    found = pl.col("event_list").str.contains(rf"(?:^|,)\s*{event_id}\s*(?:[=,]|$)").fill_null(False)
    return found & ~pl.col("is_duplicate_purchase") if event_id == PURCHASE else found


def product_lines(hits: pl.DataFrame, *kept: str) -> pl.DataFrame:
    """A row for each entry of each hit's product list: `kept`, then category, item, quantity and amount as text."""
    entries = pl.col("product_list").str.replace_many(_ESCAPED).str.split(",")
    names = ["category", "item", "quantity", "amount"]
    fields = pl.col("product_list").str.split_exact(";", len(names) - 1).struct.rename_fields(names)
    lines = hits.select(*kept, entries).drop_nulls("product_list").explode("product_list")
    lines = lines.select(*kept, fields).unnest("product_list")
    return lines.with_columns(pl.col(names).str.replace_many(_RESTORED).str.strip_chars().replace("", None))
