"""Brings each visitor's hits together, wherever in the feed they are, without holding the feed in memory.

Hits go to disk in bins, by a hash of their visitor. A bin that is still too large is split again by another hash.
"""

import io
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import polars as pl

from penchant.tables.on_disk import OnDisk

HELD_HITS = 200_000

_BINS = 32
_MOST_SPLITS = 4
"""A bin that is too large even then holds one visitor, whom no hash can split."""


def by_visitor(batches: Iterable[pl.DataFrame], splits: int = 0) -> Iterator[pl.DataFrame]:
    """Frames of about `HELD_HITS` hits, with one schema. A visitor's hits are all in one, in the feed's order.

    Every batch is read before the first frame is given.
    """
    bins, held = _Bins(splits), list[pl.DataFrame]()
    for batch in batches:
        held.append(batch)
        if sum(map(len, held)) >= HELD_HITS:
            bins.add(_taken(held))
    if held and bins.sizes:
        bins.add(_taken(held))
    for number, size in sorted(bins.sizes.items()):
        if size > HELD_HITS and splits < _MOST_SPLITS:
            yield from by_visitor(bins.read(number), splits + 1)
            continue
        if held and size + sum(map(len, held)) > HELD_HITS:
            yield _taken(held)
        held += bins.read(number)
    if held:
        yield _taken(held)


def _taken(held: list[pl.DataFrame]) -> pl.DataFrame:
    """Empties the list, so that the hits are in memory only once."""
    hits = pl.concat(held, how="diagonal")
    held.clear()
    return hits


class _Bins:
    def __init__(self, seed: int) -> None:
        self._seed, self._disk = seed, OnDisk()
        self._pieces: dict[int, list[int]] = defaultdict(list)
        self._schema: dict[str, pl.DataType] = {}
        self.sizes: Counter[int] = Counter()

    def add(self, hits: pl.DataFrame) -> None:
        self._schema |= hits.schema
        binned = hits.with_columns(bin=pl.col("visitor_id").hash(self._seed) % _BINS)
        for (number,), piece in binned.partition_by("bin", include_key=False, as_dict=True).items():
            packed = io.BytesIO()
            piece.write_parquet(packed, compression="lz4", statistics=False)
            self._pieces[number].append(self._disk.keep(packed.getvalue()))
            self.sizes[number] += len(piece)

    def read(self, number: int) -> Iterator[pl.DataFrame]:
        """Reads a share of the hits back, with every column that any hit has had."""
        for piece in self._pieces[number]:
            [packed] = self._disk.fetch([piece])
            yield pl.read_parquet(packed, schema=self._schema, missing_columns="insert")
