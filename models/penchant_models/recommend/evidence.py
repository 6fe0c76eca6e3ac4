"""The candidates for one shopper, and what speaks for each. Training and serving both gather it here."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from penchant_models.links import Links, Pull, Seeds
from penchant_models.recommend.profile import FRESH_SPEED, HAD, MAX_HALVINGS, STRANGER, TASTE, Profile

# The rows of `Evidence.features`. The last three describe the shopper, and are the same for every candidate.
(
    PULL, PULL_SHARE, BEST_LINK, SECOND_PULL, NEXT_DOOR, NEARBY, SUITS, TIMES, FADED_SHARE, FRESH, GROUP_SALES,
    SALES, FRESH_SALES, LOYALTY, SEED_COUNT, ORDER_COUNT, FAMILIAR,
) = range(FEATURES := 17)  # fmt: skip

LINK_BUDGET = 3072
SECOND_BUDGET = 768
FROM_LINKS = 100
FROM_HISTORY = 150
NEW_CAUSES = 16
NEW_TASTE = 48
STEPS = np.array([-1, 1, -2, 2, -3, 3, -4, 4])
"""Codes follow the order of ids, and the variants of a product tend to have ids that sort together."""


class Evidence(NamedTuple):
    items: NDArray[np.intp]
    features: NDArray[np.float32]
    """Features × candidates."""
    pulls: NDArray[np.float32]
    """Seeds × candidates."""
    seeds: Seeds

    def faded(self, scores: NDArray[np.float32]) -> NDArray[np.float32]:
        """The blend learns from carts, so `features` treat a view as if it were in the cart. Its age counts here.

        Each score is shared out among the seeds that pull its candidate, and the customer's history. A view's part is
        cut to no more than the page and the cart have together, and then multiplied by the view's weight.
        """
        items, weights, present = self.seeds
        if present == len(items) or not len(scores):
            return scores
        pulls = np.maximum(self.pulls, 0) / weights[:, None]
        total = pulls.sum(axis=0)
        history = (self.features[SUITS] + self.features[FADED_SHARE] + 1e-6) * (total.max() or 1)
        shares = pulls / (total + history)
        parts = shares @ scores
        kept = weights
        if (most := parts[:present].sum()) > 0:
            kept = weights * most / np.maximum(parts, most)
        return np.asarray(scores * (1 - (1 - kept) @ shares))


@dataclass(frozen=True, slots=True)
class ItemTables:
    """What was learned of items. Lists of items are padded with the code one past the last item."""

    links: Links
    second_links: Links | None
    traits: NDArray[np.float32]
    """3 × items: the features `SALES`, `FRESH_SALES` and `LOYALTY`."""
    sellers: NDArray[np.int32]
    """Every item, the best-selling first."""
    shares: NDArray[np.float32]
    """The recent share of orders of each of `sellers`."""
    group_sellers: NDArray[np.int32]
    group_shares: NDArray[np.float32]
    """Levels × a few: the same within each level of the attribute."""
    half_life_days: float
    repeats: bool

    def evidence(self, seeds: Seeds, profile: Profile) -> Evidence:
        pull = self.links.pull(seeds.items, seeds.weights, LINK_BUDGET) if seeds.items else None
        items, places = self._candidates(seeds, profile, pull)
        # Column 0 takes whatever is said of items that are not candidates.
        features = np.zeros((FEATURES, len(items) + 1), np.float32)
        pulls = features[:0] if pull is None else pull.spread(places, len(items))
        unfaded = pulls / seeds.weights[:, None] if seeds.present < len(seeds.items) else pulls
        if pull is not None:
            self._add_seeds(features, seeds.items, unfaded, places)
        if len(profile.had):
            self._add_customer(features, seeds, profile, places)
        if profile.level >= 0:
            features[GROUP_SALES, places.take(self.group_sellers[profile.level])] = self.group_shares[profile.level]
        features[SALES : LOYALTY + 1, 1:] = self.traits.take(items, axis=1)
        return Evidence(items, features[:, 1:], pulls[:, 1:], seeds)

    def _candidates(
        self, seeds: Seeds, profile: Profile, pull: Pull | None
    ) -> tuple[NDArray[np.intp], NDArray[np.int16]]:
        """The candidates, and for every item its place among them, counted from 1, or else 0."""
        lists: list[NDArray[Any]] = [profile.taste["item"]]
        if self.repeats:
            lists.append(profile.had["item"][:FROM_HISTORY])
        if pull is not None:
            lists.append(self.links.leaders(pull, FROM_LINKS))
        listed = np.concatenate(lists, dtype=np.intp)
        places, numbers = self.links.places(listed), np.arange(1, len(listed) + 1, dtype=np.int16)
        places[[*seeds.items[: seeds.present], -1]] = 0
        if not self.repeats:
            places[profile.had["item"]] = 0
        items = listed[places.take(listed) == numbers]
        places[items] = numbers[: len(items)]
        return items, places

    def _add_seeds(
        self, features: NDArray[np.float32], seeds: list[int], pulls: NDArray[np.float32], places: NDArray[np.int16]
    ) -> None:
        total, count = pulls.sum(axis=0), len(seeds)
        features[PULL] = total / math.sqrt(count)
        features[PULL_SHARE] = total / (total.max() + 1e-9)
        features[BEST_LINK] = pulls.max(axis=0)
        features[SEED_COUNT] = math.log1p(count)
        near = places.take(np.add.outer(STEPS, seeds), mode="wrap").ravel()
        features[NEXT_DOOR] = np.bincount(near[: 2 * count], minlength=len(total))
        features[NEARBY] = np.bincount(near[2 * count :], minlength=len(total))
        if self.second_links is not None:
            second = self.second_links.pull(seeds, None, SECOND_BUDGET)
            totals = np.bincount(places.take(second.items.ravel()), second.weights.ravel(), len(total))
            features[SECOND_PULL] = totals / math.sqrt(count)

    def _add_customer(
        self, features: NDArray[np.float32], seeds: Seeds, profile: Profile, places: NDArray[np.int16]
    ) -> None:
        features[SUITS, places.take(profile.taste["item"])] = profile.taste["score"]
        features[ORDER_COUNT] = math.log1p(profile.orders)
        if not self.repeats:
            return
        had, width = profile.had, features.shape[1]
        at = places.take(had["item"]).astype(np.intp)
        features[TIMES] = np.log1p(np.bincount(at, had["times"], width))
        features[FADED_SHARE] = np.bincount(at, had["faded"], width) / (profile.orders + 0.5)
        features[FRESH] = np.sqrt(np.bincount(at, had["fresh"], width))
        if seeds.items:
            familiar = np.zeros(len(places), np.bool_)
            familiar[had["item"]] = True
            features[FAMILIAR] = np.count_nonzero(familiar.take(seeds.items)) / (len(seeds.items) + 1)

    def updated(self, profile: Profile, items: list[int], ages_days: list[float]) -> Profile:
        """The profile with what was bought since training, newest first. Purchases of one age are one order."""
        weights = {age: 0.5 ** min(max(age, 0) / self.half_life_days, MAX_HALVINGS) for age in set(ages_days)}
        faded = np.array([weights[age] for age in ages_days], np.float32)
        had = np.empty(len(items), HAD)
        had["item"], had["times"], had["faded"], had["fresh"] = items, 1, faded, faded**FRESH_SPEED
        taste = self._taste(items[:NEW_CAUSES], faded[:NEW_CAUSES])
        orders = profile.orders + sum(weights.values())
        return Profile(profile.level, orders, _joined(had, profile.had), _joined(taste, profile.taste))

    def without(self, profile: Profile, barred: NDArray[np.bool_]) -> Profile:
        """The profile with no trace of the flagged items. Its taste came from all of the history, and is made anew."""
        dropped = barred.take(profile.had["item"])
        if not dropped.any():
            return profile
        had = profile.had[~dropped]
        causes = had[:NEW_CAUSES]
        taste = self._taste(causes["item"].tolist(), causes["faded"].astype(np.float32)) if len(had) else STRANGER.taste
        return profile._replace(had=had, taste=taste)

    def _taste(self, items: list[int], weights: NDArray[np.float32]) -> NDArray[Any]:
        """The strongest few links of each item, the weakest first so that the strongest has the last word."""
        pull = self.links.pull(items, weights, NEW_TASTE)
        scores = pull.weights.ravel()
        order = scores.argsort(kind="stable")[np.count_nonzero(scores <= 0) :]
        taste = np.empty(len(order), TASTE)
        taste["item"], taste["cause"] = pull.items.take(order), np.array(items).take(order // pull.items.shape[1])
        taste["score"] = scores.take(order) / scores[order[-1:]]
        return taste


def _joined(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """Several times faster than `concatenate` on records."""
    return np.frombuffer(first.tobytes() + second.tobytes(), first.dtype)
