"""Turns a source's scores into chances, and shows how well those held.

An offer's chance is that of the shopper's adding the item to this order, from the cart that they have now. Every source
gives the same chance, so that their offers can be ranked in one list.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from penchant_models.config import Strict
from penchant_models.curve import Curve, even_bins
from penchant_models.estimates import Estimate
from penchant_models.summary import Grid, estimated

SHOWN_BINS = 5


def unseen_chances(scores: NDArray[Any], bought: NDArray[np.bool_], groups: NDArray[Any]) -> NDArray[np.float64]:
    """Each offer's chance by a curve that was fitted to the other half of the groups, which are carts or customers."""
    is_odd, chances = np.unique(groups, return_inverse=True)[1] % 2 == 1, np.zeros(len(scores))
    for half in is_odd, ~is_odd:
        chances[half] = Curve.fit(scores[~half], bought[~half]).of(scores[half])
    return chances


class ChanceBin(Strict):
    offers: int
    chance: float
    """The mean chance that they were given."""
    bought: Estimate


class Calibration(Strict):
    """The chances of held-out offers, lowest first, beside the share of those offers that were bought."""

    bins: tuple[ChanceBin, ...]

    @classmethod
    def measure(cls, chances: NDArray[Any], bought: NDArray[np.bool_], groups: NDArray[Any]) -> Self | None:
        """Bins held-out offers by their chances. Gives None if there are no offers."""
        if not chances.any():
            return None
        bins = even_bins(chances, SHOWN_BINS)
        return cls(
            bins=tuple(
                ChanceBin(offers=own.sum(), chance=chances[own].mean(), bought=Estimate.of(bought[own], groups[own]))
                for own in (bins == place for place in range(bins.max() + 1))
            )
        )

    def grid(self, title: str = "Chances, against what was bought") -> Grid:
        rows = [(f"{each.offers:,}", f"{each.chance:.1%}", estimated(each.bought, ".1%")) for each in self.bins]
        return Grid(title, ("Offers", "Mean chance", "Bought"), rows)
