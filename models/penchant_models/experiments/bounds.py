"""How many standard errors a difference must reach at each look, so that all looks together keep the error rate.

`information` is how much is known at each look, on any rising scale. `tail` is the chance allowed on each side.
"""

from collections.abc import Sequence
from functools import cache
from math import ceil, log, pi, sqrt

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

HIGHEST_BOUND = 5.0
"""O'Brien-Fleming's first bounds pass 10. Capping them costs 3 in 10 million a look, and stops a broken arm at once."""
_TIGHTEST_AT = 8.2
"""A normal mixture's interval is narrowest for its size when the data outweigh the prior by this much."""


def obrien_fleming(elapsed: Sequence[float], information: Sequence[float], tail: float) -> list[float]:
    """Bounds that spend the error by the share of the planned time that has `elapsed`, nearly all of it late.

    Lan and DeMets (1989), "Group sequential procedures: calendar versus information time".
    """
    walk, spent, bounds = _Walk(information), 0.0, []
    for share in elapsed:
        due = 2 * float(ndtr(ndtri(tail / 2) / sqrt(share)))
        bounds.append(walk.bound_for(due - spent))
        spent += walk.chance_above(bounds[-1])
        walk.advance(bounds[-1])
    return bounds


def always_valid(information: Sequence[float], tail: float) -> list[float]:
    """Bounds that hold however long the test runs, and are tightest where `information` is 1.

    Robbins' (1970) normal mixture, as in Johari, Koomen, Pekelis and Walsh (2022), "Always valid inference".
    """
    weights = (_TIGHTEST_AT * known for known in information)
    return [sqrt((1 + 1 / weight) * (log(1 + weight) - 2 * log(2 * tail))) for weight in weights]


def power(bounds: Sequence[float], information: Sequence[float], drift: float) -> float:
    """The chance of crossing an upper bound when the effect is `drift` standard errors at the last look."""
    walk, chance = _Walk(information, drift), 0.0
    for bound in bounds:
        chance += walk.chance_above(bound)
        walk.advance(bound)
    return chance


class _Walk:
    """The density of the z statistic among tests that have crossed no bound yet, carried from look to look.

    Given z at one look, z at the next is normal, so each step is one integral, taken by Gauss-Legendre quadrature
    (Armitage, McPherson and Rowe 1969). `_centres` are the means of that next z, and `_masses` their chances.
    """

    def __init__(self, information: Sequence[float], drift: float = 0) -> None:
        known = np.asarray(information, dtype=float)
        self._carried = np.sqrt(np.append(0, known[:-1]) / known)
        self._noise = np.sqrt(1 - self._carried**2)
        self._means = drift * np.sqrt(known / known[-1:])
        self._look = 0
        self._centres, self._masses = self._means[:1], np.ones(1)

    def chance_above(self, bound: float) -> float:
        return float(self._masses @ ndtr((self._centres - bound) / self._noise[self._look]))

    def bound_for(self, chance: float) -> float:
        low, high = 0.0, HIGHEST_BOUND
        while high - low > 1e-5:
            middle = (low + high) / 2
            low, high = (middle, high) if self.chance_above(middle) > chance else (low, middle)
        return high

    def advance(self, bound: float) -> None:
        now, then = self._look, self._look + 1
        if then == len(self._noise):
            return
        noise, lowest = self._noise[now], -min(bound, 2 * HIGHEST_BOUND)
        highest = min(bound, self._means[now] + 2 * HIGHEST_BOUND)
        half = (highest - lowest) / 2
        nodes, weights = _quadrature(16 * ceil(half / min(noise, self._noise[then]) / 4))
        z = lowest + half * (nodes + 1)
        density = np.exp(-0.5 * ((z[:, None] - self._centres) / noise) ** 2) @ self._masses / (noise * sqrt(2 * pi))
        self._centres = self._means[then] + self._carried[then] * (z - self._means[now])
        self._masses, self._look = density * weights * half, then


@cache
def _quadrature(points: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    return np.polynomial.legendre.leggauss(points)
