"""Which arm a visitor is in. It is a function of the visitor's id alone, so it needs no storage.

A visitor hashes to one of 10,000 buckets. Each arm owns a fixed band of them, and the traffic share opens a prefix
of every band. Raising the share only opens more buckets, so nobody who is enrolled ever changes arm.
"""

from collections.abc import Sequence
from itertools import accumulate

import mmh3

BUCKETS = 10_000


def bucket(client_code: str, experiment_id: int, visitor_id: str) -> int:
    """The visitor's bucket, 0 to 9,999. Adobe Target's on-device `allocation` is this divided by 100."""
    key = f"{client_code}.{experiment_id}.{visitor_id}.0"
    return abs(mmh3.hash(key.encode("utf-16-le", "surrogatepass"), 0, signed=True)) % BUCKETS


def bands(weights: Sequence[float], traffic: float = 1.0) -> tuple[range, ...]:
    """Each arm's open buckets when `traffic`, a share from 0 to 1, is enrolled."""
    owned = _apportion(weights, BUCKETS)
    opened = _apportion(owned, round(traffic * BUCKETS))
    starts = accumulate(owned[:-1], initial=0)
    return tuple(range(start, start + size) for start, size in zip(starts, opened, strict=True))


def _apportion(weights: Sequence[float], total: int) -> list[int]:
    """Divide `total` by D'Hondt's method, under which a larger total never gives any arm less."""
    shares = [int(total * weight / sum(weights)) for weight in weights]
    while sum(shares) < total:
        shares[max(range(len(shares)), key=lambda arm: weights[arm] / (shares[arm] + 1))] += 1
    return shares
