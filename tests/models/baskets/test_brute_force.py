"""Mining, measures, offers and questions against plain loops over every subset."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from penchant_models.baskets.config import BasketsConfig
from penchant_models.baskets.gather import gather
from penchant_models.baskets.mine import mine
from penchant_models.baskets.offering import build_scorer
from penchant_models.baskets.sales import Sales
from penchant_models.baskets.significance import adjust, p_values
from penchant_models.offers import Shopper

ITEMS = "abcdef"
baskets_of = st.lists(st.frozensets(st.sampled_from(ITEMS), min_size=1), min_size=1, max_size=12)
some_items = st.lists(st.sampled_from(ITEMS), max_size=2).map(tuple)


def subsets(items):
    return [frozenset(c) for size in range(1, len(items) + 1) for c in combinations(sorted(items), size)]


def mined(baskets, weights=None, **options):
    frame = pl.DataFrame({"items": [sorted(basket) for basket in baskets], "weight": weights or 1})
    config = BasketsConfig(layout="lines", weight=weights and "weight", **options)
    gathered = Sales.of(gather(frame, config)[0])
    return gathered, mine(gathered, config)


@given(baskets_of, st.integers(1, 14), st.integers(1, 50), st.none() | st.integers(1, 4))
def test_itemsets_and_their_closed_and_maximal_flags(baskets, copies, percent, max_length):
    baskets = baskets * copies
    counts = {items: sum(items <= basket for basket in baskets) for items in subsets(ITEMS)}
    frequent = {s: n for s, n in counts.items() if 100 * n >= percent * len(baskets) and len(s) <= (max_length or 9)}
    expected = {
        items: (
            count,
            not any(items < other and n == count for other, n in frequent.items()),
            not any(items < other for other in frequent),
        )
        for items, count in frequent.items()
    }
    found = mined(baskets, min_support=percent / 100, max_length=max_length)[1].itemsets.to_frame()
    assert len(found) == len(expected)
    assert {frozenset(items): tuple(rest) for items, *rest in found.drop("support").rows()} == expected


@given(baskets_of, st.integers(1, 30), st.integers(0, 10), st.integers(1, 3), st.integers(0, 3), st.data())
def test_rules_and_their_measures(baskets, percent, tenths, consequents, half_lift, data):
    baskets = [*baskets * data.draw(st.sampled_from([1, 9])), frozenset(ITEMS)]
    weights = data.draw(st.none() | st.lists(st.integers(1, 7), min_size=len(baskets), max_size=len(baskets)))
    limit = data.draw(st.sampled_from(["require_left", "require_right", "bar_left", "bar_right"]))
    limited, min_length = data.draw(some_items), data.draw(st.integers(2, 3))
    weighed = list(zip(baskets, weights or [1] * len(baskets), strict=True))
    share = {s: Fraction(sum(w for b, w in weighed if s <= b), sum(w for _, w in weighed)) for s in subsets(ITEMS)}

    expected = {}
    for whole, right in [(items, part) for items in share for part in subsets(items) if part < items]:
        left = whole - right
        confidence = share[whole] / share[left]
        touched = bool((left if limit.endswith("left") else right) & set(limited))
        if (
            share[whole] >= Fraction(percent, 100)
            and confidence >= max(Fraction(tenths, 10), Fraction(half_lift, 2) * share[right])
            and len(right) <= consequents
            and len(whole) >= min_length
            and (not limited or touched == limit.startswith("require"))
        ):
            expected[left, right] = {
                "count": sum(whole <= basket for basket in baskets),
                "support": float(share[whole]),
                "confidence": float(confidence),
                "lift": float(confidence / share[right]),
                "leverage": float(share[whole] - share[left] * share[right]),
                "conviction": None if confidence == 1 else float((1 - share[right]) / (1 - confidence)),
                "coverage": float(share[left]),
                "redundant": any(share[s | right] / share[s] >= confidence for s in subsets(left) if s < left),
            }
    limits = {"min_lift": half_lift / 2, "max_consequents": consequents, "min_length": min_length, limit: limited}
    rules = mined(baskets, weights, min_support=percent / 100, min_confidence=tenths / 10, **limits)[1].rules
    assert len(rules) == len(expected)
    for rule in rules.iter_rows(named=True):
        wanted = expected[frozenset(rule["antecedent"]), frozenset(rule["consequent"])]
        assert {name: rule[name] for name in wanted} == pytest.approx(wanted)


@given(baskets_of, st.frozensets(st.sampled_from(ITEMS + "z")))
def test_offers_are_the_surest_rule_for_each_item(baskets, cart):
    gathered, found = mined(baskets * 20, min_support=0.01, min_confidence=0)
    usable = found.rules.filter("significant", ~pl.col("redundant"), pl.col("lift") > 1)
    rules = {
        (frozenset(left), right): sure
        for left, [right], sure in usable["antecedent", "consequent", "confidence"].rows()
    }
    best = {}
    for (left, right), confidence in rules.items():
        if left <= cart and right not in cart:
            best[right] = max(best.get(right, 0), confidence)
    offers = list(build_scorer(gathered, found).offers(Shopper(cart=sorted(cart))))
    assert sorted(offer[:2] for offer in offers) == sorted(best.items())
    assert [offer.score for offer in offers] == sorted(best.values(), reverse=True)
    assert all(set(o.because) <= cart and rules[frozenset(o.because), o.item] == o.score for o in offers)


@pytest.mark.parametrize("baskets", [3, 40, 2_000, 1_000_000])
def test_p_values_are_scipys(baskets):
    random = np.random.default_rng(baskets)
    left, right = random.integers(1, baskets, size=(2, 60))
    near_chance = random.hypergeometric(left, baskets - left, right) + random.integers(0, 9, 60) ** 2
    both = np.clip(near_chance, 1, np.minimum(left, right))
    fisher = stats.hypergeom.sf(both - 1, baskets, left, right)
    assert p_values(both, left, right, baskets, True) == pytest.approx(fisher, rel=1e-6, abs=1e-300)
    tables = [[[n, a - n], [b - n, baskets - a - b + n]] for n, a, b in zip(both, left, right, strict=True)]
    chi_square = [stats.chi2_contingency(table, correction=False).pvalue for table in tables]
    assert p_values(both, left, right, baskets, False) == pytest.approx(chi_square, rel=1e-6, abs=1e-300)


def test_corrections_count_the_rules_that_the_thresholds_set_aside():
    found = np.random.default_rng(0).random(30) ** 6
    assert adjust(found, 50, "fdr") == pytest.approx(stats.false_discovery_control([*found, *[1] * 20])[:30])
    assert adjust(np.array([0.001, 0.1]), 50, "bonferroni") == pytest.approx([0.05, 1])
