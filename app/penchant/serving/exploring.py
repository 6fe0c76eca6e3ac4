"""Shuffles a few visitors' lists among good candidates, so that the journal shows what the others would have sold.

Whether a list is shuffled, and how, follows from a hash of the visitor, so a reload gives the same list.
"""

from typing import NamedTuple

import mmh3

RUNNERS_UP = 3
"""How many candidates beyond the end of a list may be shuffled into it, or more to let in each propensity model."""
MOST_PLACES = 10
"""How many places are shuffled. A longer list keeps its head."""


class Lot(NamedTuple):
    """One visitor's lot at one placement."""

    share: float
    """The share of all visitors whose lists are shuffled."""
    seed: int

    @classmethod
    def drawn(cls, share: float, placement: str, visitor_or_session_id: str) -> "Lot":
        return cls(share, mmh3.hash(f"{placement}\n{visitor_or_session_id}", signed=False))

    @property
    def explores(self) -> bool:
        return self.seed < self.share * 2**32

    def place_of(self, item: str) -> int:
        """Sorts items at random. Each keeps its place among the others as candidates come and go."""
        return mmh3.hash64(f"{self.seed}\n{item}")[0]

    def chances(self, places: int, candidates: int) -> tuple[float, float]:
        """The chance of being shown, over all visitors, of a candidate that has earned a place, and of a runner-up."""
        by_lot = self.share * places / candidates
        return float(f"{1 - self.share + by_lot:.4g}"), float(f"{by_lot:.4g}")
