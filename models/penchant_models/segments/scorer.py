"""The segment of a row: the one whose centre is nearest to its SHAP values, if enough is known of the row to say.

A row that lacks a feature has a SHAP value for it all the same, which says nothing of the visitor. Such a row is in a
segment only if it would stay there were it, in what it lacks, just like the centre of any other.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from penchant_models.config import Strict
from penchant_models.saved import Saved

Floats = NDArray[np.floating[Any]]

NO_SEGMENT = -1
IMPORTANT = 0.1
"""The share of the strongest feature's effect that makes another important."""


class Fork(Strict):
    """Two segments with one centre, which a number tells apart. Features and segments are given by their places."""

    feature: int
    cut: float
    below: int
    above: int


class Needs(Strict):
    """What must be known of a visitor. Features are given by their places."""

    important: tuple[int, ...]
    """The features that move the score or set the segments apart, strongest first. Without any, there is no segment."""
    deciding: tuple[int, ...] = ()
    """The features that are usually known, so that a blank is no trait of a segment but a gap."""


class _Contests(NamedTuple):
    """Each centre against every other. It wins if a row's SHAP values, times `axes`, reach all its `hurdles`."""

    axes: Floats
    """(contestants, features, rivals)"""
    hurdles: Floats
    """(contestants, rivals)"""
    winners: NDArray[np.intp]
    """The segment that each contestant stands for."""


class _Manifest(Strict):
    names: tuple[str, ...]
    forks: tuple[Fork, ...] = ()
    needs: Needs | None = None


class SegmentScorer:
    """`centres` has a row for each of `names` and a column for each feature.

    Wherever `values` are asked for, they are a row's value of each feature, or for several rows a column of each.
    """

    def __init__(
        self, names: Sequence[str], centres: ArrayLike, forks: Sequence[Fork] = (), needs: Needs | None = None
    ) -> None:
        self.names, self.forks = tuple(names), tuple(forks)
        self.centres = np.array(centres, np.float32)
        self.needs = needs or Needs(important=strongest(np.ptp(self.centres, axis=0)))
        # |x − c|² = |x|² − 2 (x·c − |c|²/2), and |x|² is the same for every centre.
        self._axes = self.centres.T.astype(np.float64)
        self._half_squares = (self._axes**2).sum(axis=0) / 2
        self._contests = lru_cache(256)(self._find_contests)

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        """A cluster's workers get it without its cache, which cannot be pickled."""
        return type(self), (self.names, self.centres, self.forks, self.needs)

    def assign(self, shap: Floats, values: Sequence[Any] = ()) -> NDArray[np.intp]:
        """The place in `names` of the nearest segment, for SHAP values of shape (features) or (rows, features)."""
        return self._forked((shap.dot(self._axes) - self._half_squares).argmax(-1), values)

    def lacking(self, values: Sequence[object]) -> tuple[int, ...]:
        """The important features that one row has no value for."""
        return tuple([place for place in self.needs.important if values[place] is None]) if None in values else ()

    def decide(self, shap: Floats, values: Sequence[Any], lacking: tuple[int, ...]) -> NDArray[np.intp] | int:
        """As `assign`, for rows that all lack those important features, but NO_SEGMENT where these would decide."""
        if len(lacking) == len(self.needs.important):
            return NO_SEGMENT
        if not (contests := lacking and self._contests(lacking)):
            return self.assign(shap, values)
        axes, hurdles, winners = contests
        return self._forked(winners[np.logical_and.reduce(shap.dot(axes) >= hurdles, -1).argmax(-1)], values)

    def name_of(self, shap: Floats, values: Sequence[Any] = ()) -> str | None:
        """The segment of one row."""
        place = int(self.decide(shap, values, self.lacking(values)))
        return None if place == NO_SEGMENT else self.names[place]

    def _forked(self, places: Any, values: Sequence[Any]) -> NDArray[np.intp]:
        for fork in self.forks:
            if places.ndim or places in (fork.below, fork.above):
                sides = np.where(np.asarray(values[fork.feature], float) >= fork.cut, fork.above, fork.below)
                places = np.where((places == fork.below) | (places == fork.above), sides, places)
        return cast("NDArray[np.intp]", places)

    def _find_contests(self, lacking: tuple[int, ...]) -> _Contests | None:
        """Finds how the lacking features could change a segment, or gives None if none of them is a deciding one."""
        if not (gaps := [place for place in lacking if place in self.needs.deciding]):
            return None
        known = self._axes.T.copy()
        known[:, gaps] = 0
        unknown, half_squares = self._axes.T - known, (known**2).sum(axis=1) / 2
        leads = known[:, :, None] - known.T
        hurdles = half_squares[:, None] - half_squares + ((unknown[:, None] - unknown) ** 2).sum(axis=2) / 2
        winners = np.arange(len(self.names))
        for fork in self.forks:
            if fork.feature in gaps:
                winners[[fork.below, fork.above]] = NO_SEGMENT
        # A last contestant has no hurdle to clear, and so wins where no centre does.
        return _Contests(
            np.pad(leads, ((0, 1), (0, 0), (0, 0))), np.pad(hurdles, ((0, 1), (0, 0))), np.append(winners, NO_SEGMENT)
        )

    def save(self) -> Saved:
        manifest = _Manifest(names=self.names, forks=self.forks, needs=self.needs)
        return Saved(manifest.model_dump_json(), {"centres": self.centres})

    @classmethod
    def load(cls, saved: Saved) -> Self:
        manifest = _Manifest.model_validate_json(saved.manifest)
        return cls(manifest.names, saved.arrays["centres"], manifest.forks, manifest.needs)


def strongest(effects: Floats) -> tuple[int, ...]:
    """The places of the important ones among these effects of features, strongest first."""
    order = np.argsort(-effects, kind="stable")
    return tuple(order[effects[order] >= IMPORTANT * effects.max()].tolist())
