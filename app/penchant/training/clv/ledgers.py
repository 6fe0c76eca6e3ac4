"""A purchase log as ledgers that share no customer: in memory, on disk if it is large, or on a cluster."""

from collections.abc import Callable, Iterable
from functools import partial

import polars as pl

from penchant.tables.cluster import Cluster
from penchant.tables.on_disk import OnDisk
from penchant.tables.source import Notes
from penchant.tables.table import Table, Types
from penchant_models.lifetime.config import LifetimeConfig
from penchant_models.lifetime.ledger import Ledger
from penchant_models.parts import Parts

HELD_ROWS = 4_000_000
"""Customer-days. A longer ledger goes to disk."""
PARTS_ON_DISK = 64


def ledgers_here(batches: Iterable[pl.DataFrame], config: LifetimeConfig) -> Parts[Ledger]:
    disk, pieces = None, list[list[int]]()
    for ledger, is_last in Ledger.of_batches(batches, config, HELD_ROWS):
        if is_last and disk is None:
            return Parts.here(ledger)
        disk = disk or OnDisk()
        pieces.append([disk.keep(piece) for piece in ledger.cut(PARTS_ON_DISK)])
        del ledger
    assert disk
    by_customer = Parts[Ledger]([piece for column in zip(*pieces, strict=True) for piece in column], disk)
    return by_customer.merged(Ledger.merge, into=PARTS_ON_DISK)


def ledgers_on(cluster: Cluster, table: Table, types: Types, config: LifetimeConfig) -> Parts[Ledger]:
    readers = table.partitions(types, spread=cluster.map)
    ledgers = cluster.noting([partial(_ledger, read, config) for read in readers], table.notes)
    into = cluster.parts_for(ledgers.total(lambda ledger: len(ledger.day)))
    return ledgers.regrouped(Ledger.cut, Ledger.merge, into)


def _ledger(read: Callable[[Notes], pl.DataFrame], config: LifetimeConfig, notes: Notes) -> Ledger:
    return Ledger.of(read(notes), config)
