"""How often items would meet if baskets differed only in size.

A large basket holds many items, so any two meet more often than Fisher's test expects, even in shuffled data. The
model here keeps each item's count and each basket's size, and nothing else: the log-odds that a basket holds an item
are the item's popularity plus the room of that size of basket (Rasch 1960). Items of one basket compete for its
places, which Hájek's (1964) approximation for samples of a fixed size allows for.
"""

import numpy as np

from penchant_models.arrays import Floats
from penchant_models.baskets.itemsets import Itemsets
from penchant_models.baskets.sales import Sales
from penchant_models.compiling import kernel
from penchant_models.items import Codes

BAND_RATIO = 1.15
"""Sizes within this ratio of each other form one band."""
MOST_STEPS, SETTLED = 60, 1e-3


def counts_by_size_alone(itemsets: Itemsets, sales: Sales) -> list[Floats]:
    """For each level, the number of baskets in which each of its itemsets would be expected."""
    baskets, sizes = _bands(sales.sizes)
    counts, kinds, items = np.unique(sales.counts * ~sales.virtual, return_inverse=True, return_counts=True)
    sold = np.where(counts > 0, items, 0).astype(float)
    shares = _shares(counts.astype(float), sold, baskets, sizes)
    places = np.maximum(sold @ (shares * (1 - shares)), 1e-9)
    # A condition, such as a country, takes no place in a basket.
    virtual, own = sales.virtual[itemsets.codes, None], shares[kinds[itemsets.codes]]
    chances = np.where(virtual, sales.counts[itemsets.codes, None] / len(sales), own)
    crowding = np.where(virtual, 0, (1 - own) / np.sqrt(places))
    return [_expected(level.ranks, chances, crowding, baskets) for level in itemsets.levels]


def _bands(baskets_by_size: dict[int, int]) -> tuple[Floats, Floats]:
    """Each band's number of baskets and their mean size."""
    sizes, baskets = np.array(list(baskets_by_size.items()), float).T
    bands = np.unique(np.ceil(np.log(sizes + 0.5) / np.log(BAND_RATIO)), return_inverse=True)[1]
    banded = np.bincount(bands, baskets).astype(float)
    return banded, np.bincount(bands, baskets * sizes) / banded


def _shares(counts: Floats, items: Floats, baskets: Floats, sizes: Floats) -> Floats:
    """(counts, bands) The share of a band's baskets that hold an item, where `items` many have each of `counts`.

    Newton's steps are taken in turn for popularity and room, until both totals are met.
    """
    odds: Floats = np.outer(counts + 1e-9, sizes + 1e-9) / (baskets @ sizes + 1)
    for _ in range(MOST_STEPS):
        shares = odds / (1 + odds)
        popularity = _step(counts - shares @ baskets, (shares * (1 - shares)) @ baskets)
        odds *= np.exp(popularity)[:, None]
        shares = odds / (1 + odds)
        room = _step(sizes - items @ shares, items @ (shares * (1 - shares)))
        odds *= np.exp(room)
        if max(abs(popularity).max(), abs(room).max()) < SETTLED:
            break
    return odds / (1 + odds)


def _step(gap: Floats, slope: Floats) -> Floats:
    """The 0.01 lets an item that is in every basket or none come to rest."""
    return np.clip(gap / (slope + 0.01), -1, 1)


@kernel
def _expected(ranks: Codes, chances: Floats, crowding: Floats, baskets: Floats) -> Floats:
    expected, holding, taken = np.empty(len(ranks)), np.empty(len(baskets)), np.empty(len(baskets))
    for itemset in range(len(ranks)):
        holding[:], taken[:] = baskets, 0
        for item in ranks[itemset]:
            for band in range(len(baskets)):
                holding[band] *= chances[item, band] * max(1 - crowding[item, band] * taken[band], 0)
                taken[band] += crowding[item, band]
        expected[itemset] = holding.sum()
    return expected
