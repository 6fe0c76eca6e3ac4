"""A list of best-sellers, which is the same for every shopper and so is put in order only once."""

from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from penchant_models.offers import ItemCodes, Offer, Shopper, Worth


class Sellers:
    def __init__(self, item_codes: ItemCodes, names: Sequence[str], codes: ArrayLike, chances: ArrayLike) -> None:
        """`names` is by code. `codes` and their `chances` run from the best down."""
        self._item_codes, self._codes, self._chances = item_codes, np.asarray(codes, np.intp), np.asarray(chances)
        self._names, self._by_chance = names, (np.arange(len(self._codes)), self._codes)
        self._by_worth = WeakKeyDictionary[Worth, tuple[int, NDArray[np.intp], NDArray[np.intp]]]()

    def offers(self, shopper: Shopper) -> Iterator[Offer]:
        """Gives the order that `Shopper.order` would."""
        shopper.scored = self._item_codes, self._codes
        places, codes = self._in_order(shopper.worth) if shopper.worth else self._by_chance
        if shopper.sieve:
            places = places.compress(shopper.sieve.flags(self._item_codes).take(codes))
        return map(self._offer, places.data)

    def _offer(self, place: int) -> Offer:
        return Offer(self._names[self._codes.item(place)], self._chances.item(place))

    def _in_order(self, worth: Worth) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        if (held := self._by_worth.get(worth)) is None or held[0] != worth.revision:
            places = (-self._chances * worth.of(self._item_codes).take(self._codes)).argsort(kind="stable")
            held = self._by_worth[worth] = worth.revision, places, self._codes.take(places)
        return held[1:]
