"""Searching by words: a text matches if it holds each word typed, in any order, case and spacing."""

from collections.abc import Iterable

from penchant_models.values import fold


def words_of(text: str) -> list[str]:
    return fold(text).split()


def has_words(words: Iterable[str], *texts: str) -> bool:
    """Whether each of `words`, as `words_of` gives them, is in one of the texts."""
    searched = fold(" ".join(texts))
    return all(word in searched for word in words)
