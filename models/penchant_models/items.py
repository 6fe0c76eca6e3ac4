"""Columns of ids as whole-number codes, which is how every model of purchases counts them."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import polars as pl
from numba import njit
from numpy.typing import NDArray

from penchant_models.errors import BadInput
from penchant_models.values import fold

Codes: TypeAlias = NDArray[np.int32]
Floats: TypeAlias = NDArray[np.float64]
MISSING = -1


@dataclass(frozen=True, slots=True)
class Items:
    codes: Codes
    """Each row's position in `ids`, or MISSING."""
    ids: pl.Series
    """Folded and sorted."""
    spellings: pl.Series
    """The commonest spelling of each id."""


def encode(column: pl.Series) -> tuple[Codes, pl.Series]:
    """Each row's code (MISSING if blank), and the distinct ids as text, in order of first appearance."""
    codes, texts, _ = _distinct(column)
    ids = texts.drop_nulls().unique(maintain_order=True)
    if len(ids) == len(texts):
        return codes, ids
    return _positions(texts, ids).take(codes), ids


def encode_items(column: pl.Series) -> Items:
    """Like `encode`, but ids that differ only in case are one item, and the order of rows does not matter."""
    codes, texts, counts = _distinct(column)
    folded = pl.Series([text and fold(text) for text in texts.to_list()], dtype=pl.String)
    spelled = pl.DataFrame({"key": folded, "label": texts, "rows": counts})
    best = _most_used(spelled)
    return Items(_positions(folded, best["key"]).take(codes), best["key"], best["label"])


def commonest(codes: Codes, labels: pl.Series, size: int) -> pl.Series:
    """For each of `size` codes, the label that most of its rows have, or null."""
    label_codes, texts = encode(labels)
    pairs = pl.DataFrame({"key": codes, "label": label_codes}).group_by("key", "label").len("rows")
    pairs = pairs.filter(pl.col("key") != MISSING, pl.col("label") != MISSING)
    best = _most_used(pairs.with_columns(label=texts.gather(pairs["label"])))
    return pl.repeat(None, size, dtype=pl.String, eager=True).scatter(best["key"], best["label"])


def recent_shares(
    items: Codes, baskets: Codes, ages_days: Floats | None, size: int, half_life_days: float = 30
) -> Floats:
    """The share of baskets that hold each item, a basket counting half as much for each half-life of its age.

    `items` and `baskets` pair up, without repeats. `ages_days` has one age per basket; None weighs all alike.
    """
    if ages_days is None:
        return np.bincount(items, minlength=size) / (int(baskets.max(initial=0)) + 1)
    weights = 0.5 ** ((ages_days - ages_days.min()) / half_life_days)
    shares: Floats = np.bincount(items, weights[baskets], minlength=size) / weights.sum()
    return shares


def _distinct(column: pl.Series) -> tuple[Codes, pl.Series, NDArray[np.int64]]:
    """Each row's code, and each code's text (trimmed; null if blank) and number of rows."""
    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise BadInput(f"The column {column.name!r} must hold one number or piece of text per row.")
    codes, first_rows, counts = _number(column.hash().to_numpy().view(np.int64))
    values = column.gather(first_rows)
    if values.dtype.is_float():
        values = values.fill_nan(None)
        values = values.cast(pl.Int64, strict=False) if (values == values.round()).all() else values
    texts = values.cast(pl.String).str.strip_chars()
    return codes, texts.set(texts == "", None), counts


def _most_used(labels: pl.DataFrame) -> pl.DataFrame:
    """Each `key`, in order, with the `label` that has most `rows`; of equals, the first in the alphabet."""
    totals = labels.lazy().drop_nulls().group_by("key", "label").agg(pl.col("rows").sum())
    ranked = totals.sort("key", "rows", "label", descending=[False, True, False])
    return ranked.filter(pl.col("key").ne_missing(pl.col("key").shift())).collect()


def _positions(texts: pl.Series, ids: pl.Series) -> Codes:
    return texts.cast(pl.Enum(ids)).to_physical().cast(pl.Int32).fill_null(MISSING).to_numpy()


@njit(cache=True, nogil=True)
def _number(hashes: NDArray[np.int64]) -> tuple[Codes, NDArray[np.int64], NDArray[np.int64]]:
    """Number the distinct hashes as they first appear; also give each one's first row and its count.

    This is five times as fast as a dictionary of the strings themselves. Two of a million ids share a 64-bit hash
    once in 37 million data sets.
    """
    codes = np.empty(len(hashes), np.int32)
    seen, first_rows, counts = np.empty_like(hashes), np.empty_like(hashes), np.empty_like(hashes)
    slots = np.full(1 << 14, MISSING, np.int32)
    size = 0
    for row in range(len(hashes)):
        slot = _slot(slots, seen, hashes[row])
        code = slots[slot]
        if code == MISSING:
            code = slots[slot] = size
            seen[code], first_rows[code], counts[code] = hashes[row], row, 0
            size += 1
            if 4 * size > len(slots):
                slots = np.full(4 * len(slots), MISSING, np.int32)
                for known in range(size):
                    slots[_slot(slots, seen, seen[known])] = known
        codes[row] = code
        counts[code] += 1
    return codes, first_rows[:size], counts[:size]


@njit(cache=True, nogil=True, inline="always")
def _slot(slots: Codes, seen: NDArray[np.int64], wanted: int) -> int:
    """Where `wanted` is in an open-addressing table, or the free slot where it belongs."""
    mask = len(slots) - 1
    slot = (wanted >> 32) & mask
    while slots[slot] != MISSING and seen[slots[slot]] != wanted:
        slot = (slot + 1) & mask
    return slot
