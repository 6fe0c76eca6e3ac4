"""A purchase log as ledgers that share no customer: in memory, on disk if it is large, or on a cluster."""

from collections.abc import Iterable
from functools import partial

import polars as pl

from penchant.tables.cluster import Cluster
from penchant.tables.on_disk import OnDisk
from penchant.tables.orders.reader import OrderLines
from penchant_models.lifetime.config import LifetimeConfig
from penchant_models.lifetime.ledger import Ledger
from penchant_models.parts import Parts

HELD_ROWS = 4_000_000
"""Customer-days. A longer ledger goes to disk, which takes about a third more time."""
PART_ROWS = 1_000_000
MOST_PARTS = 64


def ledgers_here(batches: Iterable[pl.DataFrame], config: LifetimeConfig) -> Parts[Ledger]:
    disk, held, pieces, rows = None, list[Ledger](), list[list[int]](), 0
    for ledger in Ledger.of_batches(batches, config, PART_ROWS):
        held.append(ledger)
        rows += len(ledger.day)
        del ledger
        while rows > HELD_ROWS and held:
            disk = disk or OnDisk()
            pieces.append([disk.keep(piece) for piece in held.pop().cut(MOST_PARTS)])
    if disk is None:
        return Parts.here(Ledger.merge(held))
    by_customer = Parts[Ledger]([piece for column in zip(*pieces, strict=True) for piece in column], disk)
    # A power of two, so that the pieces with the same customers fall into one run.
    return by_customer.merged(Ledger.merge, into=min(1 << (rows // PART_ROWS).bit_length(), MOST_PARTS))


def ledgers_on(cluster: Cluster, lines: OrderLines, config: LifetimeConfig) -> Parts[Ledger]:
    ledgers = lines.each_part(cluster, partial(Ledger.of, config=config))
    into = cluster.parts_for(ledgers.total(lambda ledger: len(ledger.day)))
    return ledgers.regrouped(Ledger.cut, Ledger.merge, into)
