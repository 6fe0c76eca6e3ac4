"""Columns of ids as whole-number codes, which is how every model of purchases counts them."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import polars as pl
from numba import int64, uint64
from numpy.typing import NDArray

from penchant_models.compiling import kernel
from penchant_models.errors import BadInput
from penchant_models.frames import as_ids

Codes: TypeAlias = NDArray[np.int32]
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
    codes, values, _ = _distinct(column)
    texts = as_ids(values)
    if not texts.has_nulls() and texts.equals(values.cast(pl.String)):
        return codes, texts
    ids = texts.drop_nulls().unique(maintain_order=True)
    positions = texts.cast(pl.Enum(ids)).to_physical().cast(pl.Int32).fill_null(MISSING)
    return _renumber(codes, positions.to_numpy(writable=True)), ids


def encode_sorted(column: pl.Series) -> tuple[Codes, pl.Series]:
    """Like `encode`, but the ids are sorted, so that a draw by code does not depend on the order of the rows."""
    codes, ids = encode(column)
    return _renumber(codes, np.append(_ranks(ids), np.int32(MISSING))), ids.sort()


def encode_items(column: pl.Series, repeats: pl.Series | None = None) -> Items:
    """Like `encode`, but ids that differ only in case are one item, and the order of rows does not matter.

    `repeats` says how many rows each one stands for.
    """
    codes, values, rows = _distinct(column)
    if repeats is not None:
        rows = np.bincount(codes, repeats.to_numpy()).astype(np.int64)
    texts = as_ids(values)
    folded = texts.str.to_lowercase()
    keys = _ranks(folded)
    best = _most_used(keys, texts, rows)
    return Items(_renumber(codes, keys), folded[best], texts[best])


def commonest(codes: Codes, labels: pl.Series, size: int, repeats: pl.Series | None = None) -> pl.Series:
    """For each of `size` codes, the label that most of its rows have, or null."""
    label_codes, texts = encode(labels)
    pairs = pl.DataFrame({"key": codes, "label": label_codes})
    if repeats is None:
        pairs = pairs.group_by("key", "label").len("rows")
    else:
        pairs = pairs.with_columns(rows=repeats).group_by("key", "label").sum()
    pairs = pairs.filter(pl.col("key") != MISSING, pl.col("label") != MISSING)
    keys, texts = pairs["key"].to_numpy(), texts.gather(pairs["label"])
    best = _most_used(keys, texts, pairs["rows"].to_numpy())
    return pl.repeat(None, size, dtype=pl.String, eager=True).scatter(keys[best], texts.gather(best))


def _distinct(column: pl.Series) -> tuple[Codes, pl.Series, NDArray[np.int64]]:
    """Each row's code, and each code's value and number of rows."""
    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise BadInput(f"The column {column.name!r} must hold one number or piece of text per row.")
    codes, first_rows, counts = _number(column.hash().to_numpy())
    return codes, column[first_rows], counts


def _ranks(texts: pl.Series) -> Codes:
    """Each text's position among the distinct texts, sorted."""
    ranks = texts.rank("dense").fill_null(0) if texts.has_nulls() else texts.rank("dense")
    return ranks.to_numpy().astype(np.int32) - np.int32(1)


def _most_used(keys: Codes, texts: pl.Series, rows: NDArray[np.integer]) -> NDArray[np.int64]:
    """For each key in order, an entry with the text that has most rows; of equals, the first in the alphabet."""
    entries = np.flatnonzero(keys != MISSING)
    best = np.full(keys.max(initial=MISSING) + 1, MISSING)
    best[keys[entries]] = entries
    contested = entries[np.bincount(keys[entries])[keys[entries]] > 1]
    if len(contested):
        key, text = keys[contested].astype(np.int64), _ranks(texts.gather(contested))
        _, pair = np.unique(key * len(texts) + text, return_inverse=True)
        ranked = np.lexsort((text, -np.bincount(pair, rows[contested])[pair], key))
        winners, firsts = np.unique(key[ranked], return_index=True)
        best[winners] = contested[ranked[firsts]]
    return best.compress(best != MISSING)


@kernel
def _number(hashes: NDArray[np.uint64]) -> tuple[Codes, NDArray[np.int64], NDArray[np.int64]]:
    """Number the distinct hashes as they first appear; also give each one's first row and its count.

    An open-addressing table of hashes is several times as fast as one of the strings themselves. Two of a million ids
    share a 64-bit hash once in 37 million data sets.
    """
    codes = np.empty(len(hashes), np.int32)
    seen, first_rows, counts = np.empty_like(hashes), np.empty(len(hashes), np.int64), np.empty(len(hashes), np.int64)
    row, size = uint64(0), 0
    while row < len(hashes):
        bits = max(15, int(np.log2(size + 1)) + 4)
        slots, shift, mask = np.full(1 << bits, MISSING, np.int32), uint64(64 - bits), uint64((1 << bits) - 1)
        for code in range(size):
            slot = seen[code] >> shift
            while slots[slot] != MISSING:
                slot = (slot + uint64(1)) & mask
            slots[slot] = code
        while row < uint64(len(hashes)) and 4 * size < len(slots):
            wanted, begin = hashes[row], row
            slot = wanted >> shift
            while slots[slot] != MISSING and seen[uint64(slots[slot])] != wanted:
                slot = (slot + uint64(1)) & mask
            if slots[slot] == MISSING:
                slots[slot], seen[size], first_rows[size], counts[size] = size, wanted, row, 0
                size += 1
            code = slots[slot]
            # An order's lines usually follow one another.
            while row < uint64(len(hashes)) and hashes[row] == wanted:
                codes[row] = code
                row += uint64(1)
            counts[uint64(code)] += int64(row - begin)
    return codes, first_rows[:size], counts[:size]


@kernel
def _renumber(codes: Codes, new_codes: Codes) -> Codes:
    """Renumbers the codes in place, where NumPy would make two copies."""
    for row in range(len(codes)):
        codes[row] = new_codes[codes[row]]
    return codes
