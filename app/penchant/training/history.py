"""The rows of the file that a model first learned from. Each version hands them on, so no retraining knows less."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

import polars as pl

from penchant.storage import models
from penchant.storage.privacy.version_rows import as_parquet
from penchant.training.stored import Stored
from penchant_models.frames import folded

MOST_LINES = 20_000_000
MOST_ITEMS_OF_CUSTOMER = 1000
_LINES_PER_PART = 2_000_000
"""An erasure rewrites a part in memory."""


@dataclass
class History:
    """The rows are held as Parquet, a tenth of their size in a frame. They are all of the file's, or none."""

    parts: list[bytes] = field(default_factory=list)
    lines: int = 0
    currency: str | None = None

    def add(self, rows: pl.DataFrame) -> None:
        self.lines += len(rows)
        if self.lines > MOST_LINES:
            self.parts.clear()
        else:
            self.parts += map(as_parquet, rows.iter_slices(_LINES_PER_PART))

    def inherit(self, version: Stored) -> None:
        with version.database.read() as connection:
            stored = (models.read_part(connection, version.version, _name(number)) for number in count())
            self.parts = list(iter(lambda: next(stored), None))
        self.currency = version.origin.currency

    def by_name(self) -> dict[str, bytes]:
        return {_name(number): part for number, part in enumerate(self.parts)}

    def read(self) -> pl.DataFrame:
        return self._scan().collect() if self.parts else pl.DataFrame()

    def purchases(self) -> Iterator[pl.DataFrame]:
        """Rows for `customer_purchases`: the items that each customer bought last, and when."""
        columns = self._scan().collect_schema() if self.parts else pl.Schema()
        if not {"customer_id", "item"} <= columns.keys() or "viewed" in columns:
            return
        lines = self._scan().drop_nulls(["customer_id", "item"])
        if "quantity" in columns:
            lines = lines.remove(pl.col("quantity") <= 0)
        at = pl.col("date").dt.epoch("s").fill_null(0) if "date" in columns else pl.lit(0)
        last = lines.with_columns(at=at).group_by("customer_id", "item").agg(pl.max("at")).sort("at").collect()
        lists = (
            last.with_columns(folded(pl.col("item"))).group_by("customer_id").agg(pl.all().tail(MOST_ITEMS_OF_CUSTOMER))
        )
        yield lists.sort("customer_id").select("customer_id", bought=pl.struct("item", "at").struct.json_encode())

    def _scan(self) -> pl.LazyFrame:
        return pl.concat([pl.scan_parquet(io.BytesIO(part)) for part in self.parts])


def _name(number: int) -> str:
    return f"rows/history-{number}"
