"""Offers for a cart, from association rules."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from penchant_models.config import Strict
from penchant_models.curve import Curve
from penchant_models.offers import ItemCodes, Offer, Shopper
from penchant_models.saved import Saved
from penchant_models.sellers import Sellers
from penchant_models.values import as_category, fold


class Label(NamedTuple):
    name: str | None
    category: str | None


class Manifest(Strict):
    format: Literal[1] = 1
    items: list[str]
    """As shown. Those in rules come first, rarest to commonest; then the other best-sellers."""
    labels: list[Label]
    conditions: dict[str, dict[str, int]]
    """Feature, then value, to the position of that virtual item."""
    best_sellers: list[tuple[int, float]]
    rule_curve: Curve = Curve()
    """From a rule's confidence to a chance, once there is a cart. `seller_curve` does the same for a share."""
    seller_curve: Curve = Curve()
    is_open: bool = False
    """Whether no item was ignored, so that any which begins to sell may be offered."""


class Scorer:
    """The rules as a server holds them. They are numbered best first, and each is filed under its rarest condition.

    A cart opens the files of its own items. One look-up per filed rule tests its second rarest condition, which few
    pass, and only those are tested further.
    """

    def __init__(
        self,
        manifest: Manifest,
        antecedents: NDArray[np.int32],
        consequents: NDArray[np.int32],
        confidences: NDArray[np.float64],
    ) -> None:
        """`antecedents` is (conditions, rules), rarest condition first, padded with -1, and at least two deep."""
        self._manifest = manifest
        self._antecedents, self._consequents, self._confidences = antecedents, consequents, confidences
        self._size = int(max(antecedents.max(initial=0), consequents.max(initial=0))) + 1
        virtual = {code for codes in manifest.conditions.values() for code in codes.values()}
        self._codes = {fold(item): code for code, item in enumerate(manifest.items) if code not in virtual}
        self.item_codes = ItemCodes(self._codes, len(manifest.items))
        self.item_names = {item: name for item, code in self._codes.items() if (name := manifest.labels[code].name)}
        self.is_open, self._chances = manifest.is_open, manifest.rule_curve.of(confidences)
        sellers, shares = np.array(manifest.best_sellers).reshape(-1, 2).T
        self._sellers_on_arrival, self._sellers_with_cart = (
            Sellers(self.item_codes, manifest.items, sellers, chances)
            for chances in (shares, manifest.seller_curve.of(shares))
        )

        filed = np.argsort(antecedents[0], kind="stable").astype(np.int32)
        cuts = np.searchsorted(antecedents[0][filed], np.arange(1, self._size))
        self._files = np.split(np.stack([antecedents[1][filed], filed]), cuts, axis=1)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The folded names of the features that rules have conditions on."""
        return tuple(self._manifest.conditions)

    def offers(self, shopper: Shopper) -> Iterator[Offer]:
        """Each item that the shopper lacks and a rule leads to, once, with the chance that its best rule gives it."""
        items, rules = self._manifest.items, self._best_rules(self._held(shopper))
        chances = self._chances if shopper.cart or shopper.viewing else self._confidences
        shopper.scored = self.item_codes, self._consequents.take(rules)
        if shopper.sieve or shopper.worth:
            rules = rules.take(shopper.order(*shopper.scored, chances.take(rules)))
        for rule in rules.data:
            because = [items[code] for code in self._antecedents[:, rule].tolist() if code >= 0]
            yield Offer(items[self._consequents.item(rule)], chances.item(rule), tuple(because))

    def best_sellers(self, shopper: Shopper) -> Iterator[Offer]:
        """On arrival, an item's chance is the share of recent baskets that held it. With a cart it is calibrated."""
        sellers = self._sellers_with_cart if shopper.cart or shopper.viewing else self._sellers_on_arrival
        return sellers.offers(shopper)

    def describe(self, item: str) -> Label | None:
        code = self._codes.get(fold(item))
        return None if code is None else self._manifest.labels[code]

    def named_items(self) -> Iterator[tuple[str, str]]:
        """Each item's id, and its name if it has one."""
        items, labels = self._manifest.items, self._manifest.labels
        return ((items[code], labels[code].name or "") for code in self._codes.values())

    def save(self) -> Saved:
        return Saved(
            self._manifest.model_dump_json(),
            {"antecedents": self._antecedents, "consequents": self._consequents, "confidences": self._confidences},
        )

    @classmethod
    def load(cls, saved: Saved) -> Self:
        return cls(Manifest.model_validate_json(saved.manifest), **saved.arrays)

    def _held(self, shopper: Shopper) -> list[int]:
        """The items of rules that are in the cart or on the page, and the conditions that the shopper meets."""
        size, codes, conditions = self._size, self._codes, self._manifest.conditions
        held = {codes.get(item, size) for item in (*shopper.cart, shopper.viewing or "")}
        if conditions:
            for feature, value in shopper.features.items():
                if values := conditions.get(fold(feature)):
                    held.add(values.get(as_category(value) or "", size))
        return [code for code in held if code < size]

    def _best_rules(self, held: list[int]) -> NDArray[np.int32]:
        if not held:
            return self._consequents[:0]
        has = np.zeros(self._size + 1, np.bool_)
        has[[*held, -1]] = True
        seconds, rules = np.concatenate([self._files[code] for code in held], axis=1)
        rules = rules.compress(has.take(seconds))
        for conditions in self._antecedents[2:]:
            rules = rules.compress(has.take(conditions.take(rules)))
        none = len(self._consequents)
        best = np.full(self._size, none, np.int32)
        np.minimum.at(best, self._consequents.take(rules), rules)
        best[held] = none
        best = best.compress(best != none)
        best.sort()
        return best
