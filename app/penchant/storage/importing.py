"""Writes the rows of an import over those that are held."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

import polars as pl
from sqlalchemy import JSON, ColumnCollection, ColumnElement, cast, func, literal
from sqlalchemy.dialects.postgresql import JSONB

from penchant.storage.database import Database
from penchant.storage.frames import merge_frame
from penchant.storage.past_orders import past_orders
from penchant.storage.traits import customer_traits


def load_traits(database: Database, rows: pl.DataFrame, names: Iterable[str], now: datetime) -> None:
    """Sets the traits `names`, and leaves the rest. `rows` has `customer_id` and `traits`, which is JSON text."""
    untimed = literal(dict.fromkeys(f"traits.{name}" for name in names), JSON)
    moments = {"imported_at": now, "reported_at": now}

    def changes(dialect: str, new: ColumnCollection[str, Any]) -> dict[str, object]:
        held = customer_traits.c
        patched = {
            "traits": _patched(dialect, held.traits, new.traits),
            "times": _patched(dialect, held.times, untimed),
        }
        return {**patched, **moments, "revision": held.revision + 1}

    merge_frame(database, customer_traits, rows, changes, audiences={}, times={}, revision=1, **moments)


def load_orders(database: Database, orders: pl.DataFrame, now: datetime) -> None:
    """`orders` has the columns of `past_orders` but the last, and `items` is JSON text."""

    def changes(_: str, new: ColumnCollection[str, Any]) -> dict[str, object]:
        return {name: new[name] for name in ("at", "value", "items", "imported_at")}

    merge_frame(database, past_orders, orders, changes, imported_at=now)


def _patched(dialect: str, old: ColumnElement[Any], new: ColumnElement[Any]) -> ColumnElement[Any]:
    """One JSON object with the names of another set in it. A null takes its name out."""
    if dialect == "sqlite":
        return func.json_patch(old, new)
    return cast(func.jsonb_strip_nulls(cast(old, JSONB).concat(cast(new, JSONB))), JSON)
