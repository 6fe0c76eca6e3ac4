"""How alike two items are in words, attributes and sentiment. Only candidate pairs are ever measured."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from penchant_models.matrices import binary, diagonal, scale_rows
from penchant_models.strongest import BLOCK_CELLS, Ranked, strongest
from penchant_models.values import as_category

# Chinese and Japanese are written without spaces, so each of their characters counts as a word.
WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\w--\p{Han}--\p{Hiragana}--\p{Katakana}]{2,}"
TAG = r"</?[a-zA-Z][^<>]*>|&#?\w+;"
MIN_PRODUCTS, PRODUCTS_PER_ITEM = 200_000_000, 5_000
"""The search for candidates may take the larger of these two budgets."""
POLARITY_CHARACTERS = 500
"""VADER is made for sentences, and its time grows with the square of a text's length."""


class Candidates(NamedTuple):
    """Pairs of items, sorted by the first."""

    items: NDArray[np.intp]
    others: NDArray[np.intp]
    exact: bool


def without_markup(texts: pl.Series) -> pl.Series:
    return texts.str.replace_all(TAG, " ").str.normalize("NFKC")


def word_vectors(texts: pl.Series) -> sparse.csr_array:
    """Items × words: TF-IDF with a logarithmic count and a smoothed frequency, each row of length 1."""
    vectors = _counts(texts.str.to_lowercase().str.extract_all(WORD))
    rarity = 1 + np.log((1 + len(texts)) / (1 + np.bincount(vectors.indices)), dtype=np.float32)
    vectors.data = (1 + np.log(vectors.data)) * rarity[vectors.indices]
    return scale_rows(vectors, 1 / np.sqrt(np.maximum((vectors * vectors).sum(axis=1), 1e-12)))


def attribute_sets(columns: Sequence[pl.Series]) -> sparse.csr_array:
    """Items × (column, value): 1 where the item has it."""
    sets = []
    for column in columns:
        cells = column.unique().drop_nulls()
        values = [[v for part in cell.replace(";", "|").split("|") if (v := as_category(part))] for cell in cells]
        lists = pl.DataFrame({"cell": cells, "values": pl.Series(values, dtype=pl.List(pl.String))})
        sets.append(_counts(column.to_frame("cell").join(lists, "cell", "left", maintain_order="left")["values"]))
    return binary(sparse.hstack(sets, format="csr"))


def _counts(lists: pl.Series) -> sparse.csr_array:
    tokens = lists.to_frame("token").with_row_index("row").explode("token").drop_nulls()
    vocabulary = tokens["token"].unique().sort()
    columns = tokens["token"].cast(pl.Enum(vocabulary)).to_physical().cast(pl.Int32).to_numpy()
    cells = (tokens["row"].cast(pl.Int32).to_numpy(), columns)
    return sparse.csr_array((np.ones(len(tokens), np.float32), cells), (len(lists), max(len(vocabulary), 1)))


def candidates(vectors: sparse.csr_array, count: int) -> Candidates:
    """Each item's `count` nearest by cosine. If that would pass the budget, a common word leads only to the items in
    which it weighs most."""
    items, by_word = vectors.shape[0], vectors.T.tocsr()
    frequencies = np.diff(by_word.indptr).astype(np.int64)
    depth = longest = int(frequencies.max())
    while depth > count and frequencies @ np.minimum(frequencies, depth) > max(MIN_PRODUCTS, PRODUCTS_PER_ITEM * items):
        depth = depth * 3 // 4
    for word in np.flatnonzero(frequencies > depth):
        weights = by_word.data[by_word.indptr[word] : by_word.indptr[word + 1]]
        weights[np.argsort(-weights, kind="stable")[depth:]] = 0
    by_word.eliminate_zeros()
    nearest = strongest(lambda block: vectors[block] @ by_word, diagonal(items), count)
    rows, columns = nearest.as_matrix(items).nonzero()
    return Candidates(rows, columns, exact=depth == longest)


def products(vectors: sparse.csr_array, pairs: Candidates) -> NDArray[np.float32]:
    """The dot product of each pair's rows."""
    step = max(1, BLOCK_CELLS * vectors.shape[0] // max(vectors.nnz, vectors.shape[0]))
    blocks = (slice(start, start + step) for start in range(0, len(pairs.items), step))
    ones = np.ones(vectors.shape[1], np.float32)
    return np.concatenate([(vectors[pairs.items[block]] * vectors[pairs.others[block]]) @ ones for block in blocks])


def jaccard(sets: sparse.csr_array, pairs: Candidates) -> NDArray[np.float32]:
    shared, sizes = products(sets, pairs), np.diff(sets.indptr).astype(np.float32)
    return np.asarray(shared / np.maximum(sizes[pairs.items] + sizes[pairs.others] - shared, 1))


def polarity_distance(texts: pl.Series, pairs: Candidates) -> NDArray[np.float32]:
    """Half the difference of VADER's compound scores (Hutto and Gilbert 2014), which run from −1 to 1."""
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    score, openings = SentimentIntensityAnalyzer().polarity_scores, texts.str.head(POLARITY_CHARACTERS)
    known = {text: score(text)["compound"] for text in openings.unique()}
    polarities = openings.replace_strict(known, return_dtype=pl.Float32).to_numpy()
    return np.asarray(np.abs(polarities[pairs.items] - polarities[pairs.others]) / 2)


def ranked(pairs: Candidates, scores: NDArray[np.float32], items: int, count: int) -> Ranked:
    """Each item's best `count`. Of equal scores, the pair that comes first wins."""
    order = np.lexsort((-scores, pairs.items))
    places = np.arange(len(order)) - np.searchsorted(pairs.items, np.arange(items))[pairs.items]
    kept = (places < count) & (scores[order] > 0)
    best = Ranked(np.full((items, count), items, np.int32), np.zeros((items, count), np.float32))
    cells = pairs.items[kept], places[kept]
    best.columns[cells], best.scores[cells] = pairs.others[order[kept]], scores[order[kept]]
    return best
