"""The candidates for one shopper, and what speaks for each. Training and serving both gather it here."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from penchant_models.links import Links, Pull, Seeds
from penchant_models.recommend import features as row
from penchant_models.recommend.profile import FRESH_SPEED, HAD, MAX_HALVINGS, STRANGER, TASTE, Profile

LINK_BUDGET = 3072
SECOND_BUDGET = 768
FROM_LINKS = 100
FROM_HISTORY = 150
NEW_CAUSES = 16
NEW_TASTE = 48
STEPS = np.array([-1, 1, -2, 2, -3, 3, -4, 4])[:, None]
"""Codes follow the order of ids, and the variants of a product tend to have ids that sort together."""


class Evidence(NamedTuple):
    items: NDArray[np.intp]
    features: NDArray[np.float32]
    """Features × candidates."""
    pulls: NDArray[np.float32]
    """Seeds × candidates, whatever the seeds' weights."""
    seeds: Seeds
    habit: float
    """See `ItemTables.habit`."""

    def faded(self, scores: NDArray[np.float32]) -> NDArray[np.float32]:
        """The blend learns from carts, so `features` treat a view as if it were in the cart. Its age counts here.

        Each score is shared out among the seeds that pull its candidate, and the customer's history. A view's part is
        cut to no more than the page and the cart have together, and then multiplied by the view's weight.
        """
        items, weights, present = self.seeds
        if present == len(items) or not len(scores):
            return scores
        pulls = np.maximum(self.pulls, 0)
        total = pulls.sum(axis=0)
        history = (self.features[row.SUITS] + self.features[row.FADED_SHARE] + 1e-6) * (total.max() or 1)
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
    """The features `TRAITS` × items."""
    sellers: NDArray[np.int32]
    """Every item, the best-selling first."""
    shares: NDArray[np.float32]
    """The recent share of orders of each of `sellers`."""
    group_sellers: NDArray[np.int32]
    group_shares: NDArray[np.float32]
    """Levels × a few: the same within each level of the attribute."""
    half_life_days: float
    repeats: bool
    regulars: int
    """How many of the best-sellers are candidates for everyone, so that thin links can lose to them."""
    habit: float
    """Without a blend, how much the customer's own items count beside what suits the cart."""

    def evidence(self, seeds: Seeds, profile: Profile) -> Evidence:
        pull = self.links.pull(seeds.items, LINK_BUDGET) if seeds.items else None
        items, places = self._candidates(seeds, profile, pull)
        # Column 0 takes whatever is said of items that are not candidates.
        features = np.zeros((row.FEATURES, len(items) + 1), np.float32)
        features[row.TRAITS, 1:] = self.traits.take(items, axis=1)
        pulls = features[:0] if pull is None else pull.spread(places, len(items))
        if pull is not None:
            self._add_seeds(features, np.array(seeds.items), pulls, places, profile)
        if len(profile.had):
            self._add_customer(features, profile, places)
        if profile.level >= 0:
            group = places.take(self.group_sellers[profile.level])
            features[row.GROUP_SALES, group] = self.group_shares[profile.level]
        return Evidence(items, features[:, 1:], pulls[:, 1:], seeds, self.habit)

    def _candidates(
        self, seeds: Seeds, profile: Profile, pull: Pull | None
    ) -> tuple[NDArray[np.intp], NDArray[np.int16]]:
        """The candidates, and for every item its place among them, counted from 1, or else 0."""
        lists: list[NDArray[Any]] = [profile.taste["item"]]
        if self.repeats:
            lists.append(profile.had["item"][:FROM_HISTORY])
        if pull is not None:
            faded = pull.weighted(seeds.weights) if seeds.present < len(seeds.items) else pull
            lists.append(self.links.leaders(faded, FROM_LINKS))
        lists.append(self.sellers[: self.regulars])
        listed = np.concatenate(lists, dtype=np.intp)
        places, numbers = self.links.places(listed), np.arange(1, len(listed) + 1, dtype=np.int16)
        places[[*seeds.items[: seeds.present], -1]] = 0
        if not self.repeats:
            places[profile.had["item"]] = 0
        items = listed[places.take(listed) == numbers]
        places[items] = numbers[: len(items)]
        return items, places

    def _add_seeds(
        self,
        features: NDArray[np.float32],
        seeds: NDArray[np.intp],
        pulls: NDArray[np.float32],
        places: NDArray[np.int16],
        profile: Profile,
    ) -> None:
        """Links are added up three ways: of all seeds, of those new to the customer, and favouring the rare ones."""
        count, traits = len(seeds), self.traits[: row.VISIT_TRAITS].take(seeds, axis=1)
        ways = np.full((3, count), count**-0.5, np.float32)
        ways[2] *= np.exp(-0.5 * traits[0])
        if self.repeats and len(profile.had):
            familiar = np.zeros(len(places), np.bool_)
            familiar[profile.had["item"]] = True
            familiar = familiar.take(seeds)
            ways[1, familiar] = 0
            features[row.FAMILIAR] = np.count_nonzero(familiar) / (count + 1)
        total = np.dot(ways, pulls, out=features[row.PULL : row.RARE_PULL + 1])[0]
        np.divide(total, total[total.argmax()] + 1e-9, out=features[row.PULL_SHARE])
        np.log(np.maximum(total, 0) * count**0.5 + 0.01, out=features[row.LOG_PULL])
        np.maximum.reduce(pulls, out=features[row.BEST_LINK])
        features[row.SEED_COUNT] = math.log1p(count)
        features[-row.VISIT_TRAITS :] = np.add.reduce(traits, axis=1, keepdims=True) / count
        near = places.take(STEPS + seeds, mode="wrap").ravel()
        features[row.NEXT_DOOR] = np.bincount(near[: 2 * count], minlength=len(total))
        features[row.NEARBY] = np.bincount(near[2 * count :], minlength=len(total))
        if self.second_links is not None:
            second = self.second_links.pull(seeds, SECOND_BUDGET).spread(places, len(total) - 1)
            np.dot(ways[::2], second, out=features[row.SECOND_PULL : row.SECOND_RARE_PULL + 1])

    def _add_customer(self, features: NDArray[np.float32], profile: Profile, places: NDArray[np.int16]) -> None:
        features[row.SUITS].put(places.take(profile.taste["item"]), profile.taste["score"])
        features[row.ORDER_COUNT], features[row.BOUGHT_COUNT] = math.log1p(profile.orders), math.log1p(len(profile.had))
        if not self.repeats:
            return
        had, width = profile.had, features.shape[1]
        at = places.take(had["item"]).astype(np.intp)
        features[row.BOUGHT].put(at, 1)
        features[row.TIMES] = np.log1p(np.bincount(at, had["times"], width))
        features[row.FADED_SHARE] = np.bincount(at, had["faded"], width) / (profile.orders + 0.5)
        features[row.FRESH] = np.sqrt(np.bincount(at, had["fresh"], width))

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
        pull = self.links.pull(items, NEW_TASTE).weighted(weights)
        scores = pull.weights.ravel()
        order = scores.argsort(kind="stable")[np.count_nonzero(scores <= 0) :]
        taste = np.empty(len(order), TASTE)
        taste["item"], taste["cause"] = pull.items.take(order), np.array(items).take(order // pull.items.shape[1])
        taste["score"] = scores.take(order) / scores[order[-1:]]
        return taste


def _joined(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """Several times faster than `concatenate` on records."""
    return np.frombuffer(first.tobytes() + second.tobytes(), first.dtype)
