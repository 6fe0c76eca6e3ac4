"""The recommender as a server holds it."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from penchant_models.config import Strict
from penchant_models.curve import Curve
from penchant_models.links import Links, codes_of, seeds_of
from penchant_models.offers import ItemCodes, Offer, Shopper
from penchant_models.recommend import features as row
from penchant_models.recommend.blend import Blend
from penchant_models.recommend.evidence import Evidence, ItemTables
from penchant_models.recommend.profile import STRANGER, Profile
from penchant_models.recommend.scores import SEED_COUNTS, of_novelty, raw_scores
from penchant_models.saved import Saved
from penchant_models.sellers import Sellers
from penchant_models.values import as_category, fold

MAX_PURCHASES = 200
PAGE = 12


class Manifest(Strict):
    format: Literal[1, 2] = 2
    items: list[str]
    names: dict[str, str] = Field(default_factory=dict)
    """What the orders call the items, by folded id."""
    attribute: str | None
    levels: list[str]
    half_life_days: float
    repeats: bool
    learned_until: float | None
    """When the training data ends, in days since 1970; None if it has no dates."""
    regulars: int = 0
    habit: float = 0
    curves: tuple[Curve, ...] = ()
    """From scores to chances, by the length of the visit. Format 1 has none, and serves its scores as they are."""
    still_to_come: float = 1
    """With a cart, a best-seller's chance is this much of its share of orders."""
    sellers_on_product_pages: bool = False


class Scorer:
    def __init__(self, manifest: Manifest, tables: ItemTables, blend: Blend | None) -> None:
        self.manifest, self.tables, self.blend = manifest, tables, blend
        self.inputs = (fold(manifest.attribute),) if manifest.attribute else ()
        """The features of a request that it reads."""
        self._codes = codes_of(manifest.items)
        self.item_codes = ItemCodes(self._codes, len(manifest.items) + 1)  # the last code pads a short list
        self.item_names, self.repeats = manifest.names, manifest.repeats
        self._levels = {level: code for code, level in enumerate(manifest.levels)}
        self._curves = [(np.array(curve.scores), np.array(curve.chances)) for curve in manifest.curves]
        self._sensitive = frozenset[str](), np.zeros(len(manifest.items), np.bool_)
        self._sellers_on_arrival, self._sellers_with_cart = (
            Sellers(self.item_codes, manifest.items, tables.sellers, np.minimum(scale * tables.shares.astype(float), 1))
            for scale in (1, manifest.still_to_come)
        )

    def offers(self, shopper: Shopper) -> Iterator[Offer]:
        seeds, profile = seeds_of(shopper, self._codes), self._profile(shopper)
        if not len(profile.had):
            if not seeds.items:
                return
            if len(seeds.items) == 1 and self.manifest.sellers_on_product_pages:
                yield from self.best_sellers(shopper)
                return
        evidence = self.tables.evidence(seeds, profile)
        chances = raw_scores(evidence, self.blend)
        if self._curves:
            chances = np.interp(chances, *self._curves[bisect_left(SEED_COUNTS, len(seeds.items))])
        chances = evidence.faded(chances)
        order = of_novelty(evidence, shopper.order(self.item_codes, evidence.items, chances), shopper.novelty)
        for start in range(0, len(order), PAGE):
            page = order[start : start + PAGE]
            yield from self._explained(evidence, page, chances.take(page).tolist(), profile)

    def descriptions(self) -> Iterator[tuple[str, str]]:
        """Each item's id, with what the orders called it; the best-selling first."""
        items = map(self.manifest.items.__getitem__, self.tables.sellers.tolist())
        return ((item, self.item_names.get(fold(item), "")) for item in items)

    def history(self, profile: str) -> Callable[[str], bool]:
        """Says whether the customer of this profile had a folded id in the training data."""
        had, codes = set(Profile.from_text(profile).had["item"].tolist()), self._codes
        return lambda item: codes.get(item) in had

    def best_sellers(self, shopper: Shopper) -> Iterator[Offer]:
        """The best-sellers of the shopper's own group come first, where the attribute is known."""
        tables, names, has_begun = self.tables, self.manifest.items, bool(shopper.cart or shopper.viewing)
        profile = self._profile(shopper) if self.inputs or not tables.repeats else STRANGER
        done = set() if tables.repeats else {names[item] for item in profile.had["item"].tolist()}
        if (level := profile.level) >= 0:
            because = (f"{self.manifest.attribute}={self.manifest.levels[level]}",)
            items, shares = tables.group_sellers[level], tables.group_shares[level]
            passing = shopper.sieve.flags(self.item_codes).take(items) if shopper.sieve else slice(None)
            scale = self.manifest.still_to_come if has_begun else 1
            for item, share in zip(items[passing].tolist(), shares[passing].tolist(), strict=True):
                if item < len(names) and names[item] not in done:
                    done.add(names[item])
                    yield Offer(names[item], min(scale * share, 1), because)
        for offer in (self._sellers_with_cart if has_begun else self._sellers_on_arrival).offers(shopper):
            if offer.item not in done:
                yield offer

    def _profile(self, shopper: Shopper) -> Profile:
        profile = Profile.from_text(shopper.profile) if shopper.profile else STRANGER
        if shopper.sensitive:
            profile = self.tables.without(profile, self._flags_of(shopper.sensitive))
        for name, value in shopper.features.items() if self.inputs else ():
            if fold(name) in self.inputs and (level := as_category(value)) is not None:
                profile = profile._replace(level=self._levels.get(level, -1))
        if shopper.purchases and (bought := self._new_purchases(shopper, profile)):
            return self.tables.updated(profile, [item for item, _ in bought], [age for _, age in bought])
        return profile

    def _flags_of(self, sensitive: frozenset[str]) -> NDArray[np.bool_]:
        """Flags the sensitive codes. A server's set changes only with its catalogue, so the last answer is kept."""
        if sensitive is not self._sensitive[0]:
            flags = np.zeros(len(self.manifest.items), np.bool_)
            flags[[self._codes[item] for item in sensitive if item in self._codes]] = True
            self._sensitive = sensitive, flags
        return self._sensitive[1]

    def _new_purchases(self, shopper: Shopper, profile: Profile) -> list[tuple[int, float]]:
        """Codes and ages of the latest purchases, newest first, but for those that the profile has counted already."""
        codes = self._codes
        bought = [(codes[item], age) for item, age in shopper.purchases[: -MAX_PURCHASES - 1 : -1] if item in codes]
        if shopper.today is None:
            return bought
        seen_until = min(self.manifest.learned_until or shopper.trained_on, shopper.trained_on)
        since_training, had = shopper.today - seen_until, set(profile.had["item"].tolist())
        return [(item, age) for item, age in bought if age < since_training or item not in had]

    def _explained(
        self, evidence: Evidence, page: NDArray[np.intp], chances: list[float], profile: Profile
    ) -> Iterator[Offer]:
        """An offer's reasons are the seed that pulls it hardest, and the item of the customer's that is closest to it,
        which is the item itself if they have had it."""
        names, seeds, items = self.manifest.items, evidence.seeds, evidence.items.take(page).tolist()
        hardest = pulled = had = [0] * len(page)
        if seeds.items:
            pulls = evidence.pulls.take(page, axis=1) * seeds.weights[:, None]
            hardest, pulled = pulls.argmax(axis=0).tolist(), evidence.features[row.BEST_LINK].take(page).tolist()
        causes = {}
        if len(profile.had):
            causes = dict(zip(profile.taste["item"].tolist(), profile.taste["cause"].tolist(), strict=True))
            had = evidence.features[row.BOUGHT].take(page).tolist()
        for item, chance, seed, pull, is_repeat in zip(items, chances, hardest, pulled, had, strict=True):
            because: tuple[str, ...] = (names[seeds.items[seed]],) if pull > 0 else ()
            cause = item if is_repeat else causes.get(item)
            if cause is not None and names[cause] not in because:
                because += (names[cause],)
            yield Offer(names[item], chance, because)

    def save(self) -> Saved:
        arrays: dict[str, NDArray[Any]] = {}
        for field in fields(ItemTables):
            value = getattr(self.tables, field.name)
            if isinstance(value, Links):
                arrays |= {f"{field.name}.items": value.items, f"{field.name}.weights": value.weights}
            elif isinstance(value, np.ndarray):
                arrays[field.name] = value
        if self.blend is not None:
            arrays |= {f"blend.{name}": part for name, part in self.blend._asdict().items()}
        return Saved(self.manifest.model_dump_json(), arrays)

    @classmethod
    def load(cls, saved: Saved) -> Self:
        manifest, arrays = Manifest.model_validate_json(saved.manifest), saved.arrays
        if manifest.format == 1:
            manifest, arrays = manifest.model_copy(update={"format": 2}), _with_every_feature(arrays)

        def parts(whole: str) -> dict[str, NDArray[Any]]:
            return {name.split(".")[1]: array for name, array in arrays.items() if name.startswith(f"{whole}.")}

        tables = ItemTables(
            links=Links(**parts("links")),
            second_links=Links(**second) if (second := parts("second_links")) else None,
            half_life_days=manifest.half_life_days,
            repeats=manifest.repeats,
            regulars=manifest.regulars,
            habit=manifest.habit,
            **{name: array for name, array in arrays.items() if "." not in name},
        )
        return cls(manifest, tables, Blend(**blend) if (blend := parts("blend")) else None)


def _with_every_feature(stored: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Format 1 knew fewer features. The others are given no weight, so that its scores stay as they were."""
    arrays = dict(stored)
    arrays["traits"] = np.pad(
        stored["traits"], [(0, row.TRAITS.stop - row.TRAITS.start - len(stored["traits"])), (0, 0)]
    )
    if "blend.weights" in stored:
        arrays["blend.weights"] = np.zeros((len(stored["blend.weights"]), row.FEATURES), np.float32)
        arrays["blend.weights"][:, row.OF_FORMAT_1] = stored["blend.weights"]
    return arrays
