"""Finds the known items whose words are most like a text's, so that they can stand in for an item without a history."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

TWINS = 8
MIN_LIKENESS = 0.2
DEPTH = 2_000
"""A common word leads only to the first so many items that have it."""
TAG_WEIGHT = 0.5
RANK_PENALTY = 0.15
"""The last item counts this much less than the first, so of several alike the one with most history is taken."""
REMEMBERED = 5_000
# Chinese and Japanese are written without spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W\u3040-\u30ff\u4e00-\u9fff]{2,}")


class Description(NamedTuple):
    text: str
    tags: tuple[str, ...] = ()
    """Values that match only as a whole, each written `name=value`."""

    def terms(self) -> list[str]:
        words = _WORD.findall(unicodedata.normalize("NFKC", self.text).casefold())
        return list(dict.fromkeys([*(word.removesuffix("s") for word in words), *self.tags]))


class Lookalikes:
    """An index of descriptions, the best-selling first. Likeness is the cosine of terms weighed by their rarity."""

    def __init__(self, descriptions: Sequence[Description]) -> None:
        self._numbers: dict[str, int] = {}
        numbered = [[self._numbers.setdefault(term, len(self._numbers)) for term in d.terms()] for d in descriptions]
        owners = np.repeat(np.arange(len(numbered), dtype=np.int32), [len(own) for own in numbered])
        terms = np.array([number for own in numbered for number in own], np.intp)
        counts = np.bincount(terms)
        self._weights = np.log1p(len(numbered) / counts) * [TAG_WEIGHT if "=" in term else 1 for term in self._numbers]
        self._unknown_weight = np.log1p(len(numbered)) / 2
        self._lengths = np.sqrt(np.bincount(owners, self._weights[terms] ** 2, len(numbered)))
        self._owners, self._starts = owners[terms.argsort(kind="stable")], np.append(0, counts.cumsum())
        self.of = lru_cache(REMEMBERED)(self._nearest)
        """The places of the descriptions most like this one, each with its likeness, the best first."""

    def _nearest(self, description: Description) -> list[tuple[int, float]]:
        terms = description.terms()
        if not (known := [self._numbers[term] for term in terms if term in self._numbers]):
            return []
        lists = [self._owners[self._starts[term] : self._starts[term + 1]][:DEPTH] for term in known]
        squares = self._weights[known] ** 2
        strange = sum("=" not in term and term not in self._numbers for term in terms)
        products = np.bincount(np.concatenate(lists), np.repeat(squares, [len(owners) for owners in lists]))
        found = products.nonzero()[0]
        length = np.sqrt(squares.sum() + strange * self._unknown_weight**2)
        likeness = np.minimum(products[found] / self._lengths[found] / length, 1)
        merit = likeness * (1 - RANK_PENALTY * np.log1p(found) / np.log1p(len(self._lengths)))
        best = np.flatnonzero(likeness >= max(MIN_LIKENESS, 0.75 * likeness.max()))
        best = best[(-merit[best]).argsort(kind="stable")[:TWINS]]
        return list(zip(found[best].tolist(), likeness[best].tolist(), strict=True))
