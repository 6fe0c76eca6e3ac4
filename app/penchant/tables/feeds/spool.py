"""Brings each visitor's hits together, wherever in the feed they are, without holding the feed in memory.

Hits go to disk sorted by a hash of their visitor. They come back one range of hashes at a time.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

HELD_HITS = 200_000

_BUCKETS = 1 << 16
_BUCKET = "bucket"


class Spool:
    def __init__(self, batches: Iterable[pl.DataFrame], folder: Path) -> None:
        self._folder = folder
        self._files: list[Path] = []
        self._sizes = np.zeros(_BUCKETS, np.int64)
        self._held: list[pl.DataFrame] = []
        self.schema: dict[str, pl.DataType] = {}
        for batch in batches:
            self.schema |= batch.schema
            self._held.append(batch)
            if sum(map(len, self._held)) >= HELD_HITS:
                self._spill()
        if self._files and self._held:
            self._spill()

    def groups(self) -> Iterator[pl.DataFrame]:
        """Frames of about `HELD_HITS` hits, with one schema. A visitor's hits are all in one, in the feed's order."""
        if not self._files:
            yield pl.concat(self._held, how="diagonal")
            return
        group_of_bucket = (np.cumsum(self._sizes) - self._sizes) // HELD_HITS
        _, firsts = np.unique(group_of_bucket, return_index=True)
        scan = pl.scan_parquet(
            self._files, schema=self.schema | {_BUCKET: pl.UInt16()}, missing_columns="insert", glob=False
        )
        for first, stop in zip(firsts.tolist(), [*firsts[1:].tolist(), _BUCKETS], strict=True):
            yield scan.filter(pl.col(_BUCKET).is_between(first, stop - 1)).drop(_BUCKET).collect()

    def _spill(self) -> None:
        bucket = (pl.col("visitor_id").hash(0) % _BUCKETS).cast(pl.UInt16)
        hits = pl.concat(self._held, how="diagonal").with_columns(bucket.alias(_BUCKET))
        self._held.clear()
        self._sizes += np.bincount(hits[_BUCKET].to_numpy(), minlength=_BUCKETS)
        self._files.append(self._folder / f"{len(self._files)}.parquet")
        hits.sort(_BUCKET, maintain_order=True).write_parquet(self._files[-1], compression="lz4", row_group_size=4_096)
