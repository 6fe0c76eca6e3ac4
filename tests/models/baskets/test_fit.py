import subprocess
import sys
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from penchant_models.baskets.config import BasketsConfig
from penchant_models.baskets.fit import fit
from penchant_models.baskets.gather import gather
from penchant_models.baskets.mine import association_rules
from penchant_models.baskets.sales import Sales
from penchant_models.baskets.scorer import Scorer
from penchant_models.baskets.weights import hub_scores
from penchant_models.errors import BadInput
from penchant_models.offers import Offer, OfferSource, Shopper
from penchant_models.saved import Saved

MONDAY = datetime.fromisoformat("2026-01-05 09:00")


def lines(*rows, columns="order item"):
    return pl.DataFrame(rows, columns.split(), orient="row")


def config(**options):
    return BasketsConfig(**{"order": "order", "item": "item", **options})


def pairs(rules):
    return {(*sorted(left), *right) for left, right in rules["antecedent", "consequent"].rows()}


def test_a_pair_exactly_on_both_thresholds_is_kept():
    baskets = [["a", "b"]] * 7 + [["a"]] * 18 + [["b"]] * 75
    assert pairs(association_rules(baskets, BasketsConfig(min_support=0.07, min_confidence=0.28))) == {("a", "b")}
    assert association_rules(baskets, BasketsConfig(min_support=0.0701, min_confidence=0)).is_empty()


def test_baskets_of_one_item_give_a_reason_and_best_sellers():
    fitted = fit([["a"], ["b"], ["b"], ["c"], ["d"]], BasketsConfig())
    assert (fitted.report.rules, fitted.report.held_out) == (0, None)
    assert "more than one item" in fitted.report.no_offers_reason
    assert list(fitted.scorer.offers(Shopper(cart=["a"]))) == []
    assert next(fitted.scorer.best_sellers(Shopper())) == Offer("b", 0.4)


def test_a_huge_basket_is_refused_with_the_limit_and_a_support_that_fits():
    baskets = [list(range(60)), *[["a", "b"]] * 9]
    with pytest.raises(BadInput, match=r"limit of 2,000,000 itemsets.*`min_support=0.15` or `max_length=3` would fit"):
        fit(baskets, BasketsConfig(min_support=0.1))
    assert fit(baskets, BasketsConfig(min_support=0.15)).report.rules == 2
    with pytest.raises(BadInput, match="No support would fit, but `max_length=3`"):
        fit(baskets[:1], BasketsConfig(min_support=1))


@pytest.mark.parametrize(("limit", "fits"), [("max_itemsets", 15), ("max_rules", 28)])
def test_limits_are_exact(limit, fits):
    assert len(association_rules([list("abcd")], BasketsConfig(min_support=1, **{limit: fits}))) == 28
    with pytest.raises(BadInput, match=f"limit of {fits - 1}"):
        association_rules([list("abcd")], BasketsConfig(min_support=1, **{limit: fits - 1}))


def test_repeats_and_spellings_are_one_item():
    report = fit(lines((1, "Crisps"), (1, "crisps "), (2, "Crisps"), (2, "tea")), config()).report
    assert [(row.item, row.count) for row in report.item_frequencies] == [("Crisps", 2), ("tea", 1)]
    assert report.basket_sizes == {1: 1, 2: 1}


def test_every_layout_and_row_order_gives_the_same_rules():
    ticks = np.random.default_rng(0).random((200, 6)) < 0.5
    ticks[:, 0] |= ~ticks.any(axis=1)
    matrix = pl.DataFrame(ticks, list("abcdef"))
    lists = [[name for name, ticked in row.items() if ticked] for row in matrix.to_dicts()]
    long = (
        pl.DataFrame({"item": lists}).with_row_index("order").explode("item").sample(fraction=1, shuffle=True, seed=0)
    )
    expected = association_rules(lists, BasketsConfig())
    assert len(expected) > 50
    for data in (matrix, matrix.cast(pl.Int8), matrix.cast(pl.String)):
        assert association_rules(data, BasketsConfig(layout="matrix")).equals(expected)
    for data in (long, long.to_pandas(), long.cast({"item": pl.Categorical, "order": pl.Float64})):
        assert association_rules(data, config()).equals(expected)


def test_a_matrix_counts_rows_of_zeros_and_refuses_other_values():
    matrix = pl.DataFrame({"id": [7, 8, 9, 10], "bag": [1, 1, 0, 0], "seat": [1, 1, 0, None]})
    with pytest.raises(BadInput, match="'id' holds 7"):
        fit(matrix, BasketsConfig(layout="matrix"))
    for options in ({"order": "id"}, {"ignore": ["id"]}):
        assert association_rules(matrix, BasketsConfig(layout="matrix", **options))["lift"].to_list() == [2, 2]


def test_returns_ignored_items_blanks_and_other_days_are_left_out_and_counted():
    day, later = date(2026, 1, 5), date(2026, 1, 6)
    rows = [(1, "a", "Mug", 1, day), (1, "P", "UK Postage", 1, day), (2, "P", "UK Postage", 1, day)]
    rows += [(3, "a", "Mug", -1, day), (4, "b", "Jug", 1, later), (None, "c", "Rug", 1, day)]
    rows += [(5, "a", "Mug", 0, day)]
    data = lines(*rows, columns="order item name quantity day")
    options = {"quantity": "quantity", "date": "day", "until": day, "item_name": "name"}
    report = fit(data, config(**options, ignore=["*postage"])).report
    assert (report.baskets, report.items) == (1, 1)
    reasons = ("returns", "quantity of zero", "outside the dates", "no order or item")
    assert report.left_out == dict.fromkeys(reasons, 1) | {"ignored items": 2}


def test_postage_counts_in_the_rules_but_is_never_offered_nor_hidden():
    baskets = [["Tea", "Cup", "Postage"]] * 100 + [["Soap"]] * 100 + [["Rug", "Postage"]] * 100
    fitted, kept = (fit(baskets, BasketsConfig(keep=keep)) for keep in ([], ["postage"]))
    assert fitted.rules.equals(kept.rules)
    assert (fitted.report.fees, kept.report.fees) == (["Postage"], [])
    assert [offer.item for offer in fitted.scorer.offers(Shopper(cart=["tea"]))] == ["Cup"]
    assert {offer.item for offer in kept.scorer.offers(Shopper(cart=["tea"]))} == {"Cup", "Postage"}
    assert list(fitted.scorer.offers(Shopper(cart=["postage"]))) == []
    assert {offer.item for offer in fitted.scorer.best_sellers(Shopper())} == {"Tea", "Cup", "Soap", "Rug"}
    dated = pl.DataFrame({"items": baskets, "day": [date(2026, 1, 1 + (n % 100 < 20)) for n in range(300)]})
    check = fit(dated, BasketsConfig(layout="lines", date="day")).report.held_out
    assert (check.hit_rate.count, check.hit_rate.total) == (20, 20)


def test_a_condition_matches_features_and_is_never_offered():
    rows = [(n, item, "France") for n in range(30) for item in ("bread", "wine")]
    rows += [(n, item, "UK") for n in range(30, 90) for item in ("bread", "tea")]
    fitted = fit(lines(*rows, columns="order item Country"), config(condition=["Country"]))
    scorer = fitted.scorer
    assert list(scorer.offers(Shopper(features={"country": " FRANCE"}))) == [Offer("wine", 1, ("Country=France",))]
    assert list(scorer.offers(Shopper(cart=["country=france"], features={"country": "Peru"}))) == []
    assert set(fitted.rules["consequent"].explode()) == {"bread", "tea", "wine"}
    assert [offer.item for offer in scorer.best_sellers(Shopper())] == ["bread", "tea", "wine"]
    assert (fitted.report.items, fitted.report.basket_sizes, scorer.inputs) == (3, {2: 90}, ("country",))


def test_dates_give_months_recent_best_sellers_and_the_weekly_rhythm():
    rows = [(n, "skates", MONDAY) for n in range(40)]
    rows += [(n, "fan", MONDAY + timedelta(days=183, hours=5)) for n in range(40, 60)]
    data = lines(*rows, columns="order item at")
    fitted = fit(data, config(date="at", condition=["month"]))
    assert next(fitted.scorer.offers(Shopper(features={"month": 1.0}))) == Offer("skates", 1, ("month=1",))
    assert next(fitted.scorer.best_sellers(Shopper())).item == "fan"
    assert fitted.report.by_weekday == [40, 20, 0, 0, 0, 0, 0]
    assert {hour: n for hour, n in enumerate(fitted.report.by_hour) if n} == {9: 40, 14: 20}
    as_text = data.with_columns(pl.col("at").dt.to_string("%FT%T%.9f"))
    assert fit(as_text, config(date="at", condition=["month"])).report == fitted.report
    weighted = fit(data, config(date="at", half_life_days=(183 + 5 / 24) / 2, min_support=0.1)).itemsets
    assert weighted.sort("count")["support"].to_list() == pytest.approx([2 / 3, 1 / 3])


def test_hub_scores_are_the_first_singular_vector():
    ticks = np.random.default_rng(1).random((30, 8)) < 0.4
    baskets, _ = gather(pl.DataFrame(ticks), BasketsConfig(layout="matrix"))
    vector = np.abs(np.linalg.svd(ticks.astype(float))[0][:, 0])
    assert hub_scores(Sales.of(baskets)).fetch()[0] == pytest.approx(vector / vector.max(), abs=1e-7)


def test_the_check_does_not_see_the_baskets_that_it_hides():
    """Partners change in the last fifth of the orders, so only rules that had seen those could find them."""
    rows = [(n, item, MONDAY + timedelta(n)) for n in range(400) for item in (f"a{n % 20}", f"b{n % 20}")]
    rows += [(n, item, MONDAY + timedelta(n)) for n in range(400, 500) for item in (f"c{n % 5}", f"d{n % 5}")]
    data = lines(*rows, columns="order item at")
    by_time, at_random = (fit(data, config(date=column)).report.held_out for column in ("at", None))
    assert (by_time.latest, by_time.fired.total, by_time.fired.count, by_time.hit_rate.count) == (True, 100, 0, 0)
    assert (at_random.latest, at_random.fired.value, at_random.hit_rate.value) == (False, 1, 1)
    assert at_random.best_seller_hit_rate.high < 0.5 < at_random.wins.low


def test_correction_sets_aside_the_rules_of_items_bought_at_random():
    """One set in twenty may keep a stray rule. A correction for the frequent rules alone leaves one in most."""
    noise = [np.argwhere(np.random.default_rng(seed).random((2_000, 150)) < 0.02) for seed in range(20)]
    loose = config(min_support=0.002, min_confidence=0)
    tables = [association_rules(pl.DataFrame(ticked, ["order", "item"]), loose) for ticked in noise]
    assert all((rules["p_value"] < 0.05).any() for rules in tables)
    assert sum(rules["significant"].any() for rules in tables) <= 3


def uneven_baskets(seed):
    """Order lines whose items were shuffled between baskets of 1 to about 100."""
    random, popularity = np.random.default_rng(seed), 1 / np.arange(1, 81) ** 0.7
    orders = np.repeat(np.arange(2_000), np.ceil(random.lognormal(1.2, 1, 2_000)).astype(int))
    return pl.DataFrame({"order": orders, "item": random.choice(80, len(orders), p=popularity / popularity.sum())})


@pytest.mark.parametrize("test", ["fisher", "chi-square"])
def test_what_basket_sizes_alone_would_give_is_not_significant(test):
    tables = [association_rules(uneven_baskets(seed), config(significance_test=test)) for seed in range(10)]
    assert all((rules["adjusted_p_value"] < 0.05).sum() > 500 for rules in tables)
    assert sum(rules["significant"].any() for rules in tables) <= 1


def test_a_planted_pair_is_the_only_significant_one_among_uneven_baskets():
    lines = uneven_baskets(0)
    planted = lines.filter(pl.col("item") == 30, pl.col("order") % 2 == 0).with_columns(item=pl.lit(40, pl.Int64))
    rules = association_rules(pl.concat([lines, planted]), config(max_length=2)).filter("significant")
    assert sorted(rules.select("antecedent", "consequent").rows()) == [(["30"], ["40"]), (["40"], ["30"])]


@pytest.mark.parametrize(
    ("options", "possible"),
    [({"max_length": 2}, 4 * 3), ({}, 4 * 3 + 1 * 2), ({"require_left": ["a"]}, 1 * 3 + 1 * 2)],
)
def test_correction_counts_every_pairing_of_frequent_sides(options, possible):
    baskets = [["a", "b"]] * 10 + [["c"], ["d"]] * 10 + [["rare"]]
    rule = association_rules(baskets, BasketsConfig(min_support=0.1, **options)).row(0, named=True)
    assert rule["adjusted_p_value"] / rule["p_value"] == pytest.approx(possible)


def test_rules_that_are_no_better_than_chance_give_no_offers():
    report = fit([["a", "b"], ["a"], ["b"], ["c"]] * 25, BasketsConfig()).report
    assert (report.rules, report.offer_rules) == (2, 0)
    assert report.thresholds.chosen == ("min_support", "min_confidence", "max_length")
    assert "by chance" in report.no_offers_reason


def test_a_scorer_survives_a_reload_byte_for_byte():
    baskets = [["Tea", "Cup"]] * 20 + [["Soap"]] * 20
    names = pl.DataFrame({"item": ["cup"], "name": ["China cup"], "category": ["Kitchen"]})
    first, second = (fit(baskets, BasketsConfig(), names=names).scorer.save().to_bytes() for _ in range(2))
    scorer = Scorer.load(Saved.from_bytes(first))
    assert first == second
    assert isinstance(scorer, OfferSource)
    assert list(scorer.offers(Shopper(viewing="tea"))) == [Offer("Cup", 1, ("Tea",))]
    assert (scorer.describe("Cup"), scorer.describe("jug")) == (("China cup", "Kitchen"), None)


def test_serving_and_asking_need_no_heavy_library():
    code = (
        "import sys, penchant_models.baskets.scorer, penchant_models.baskets.queries\n"
        "assert 'polars' not in sys.modules\n"
        "import penchant_models.baskets.browse, penchant_models.baskets.questions\n"
        "assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"item": "sku"}, "no column 'sku'"),
        ({"item": "order"}, "both the order and the item"),
        ({"order": None}, "Name the order column"),
        ({"quantity": "item"}, "must hold numbers"),
        ({"quantity": "minus"}, "no purchases. Left out as returns: 2"),
        ({"date": "item"}, "must hold dates"),
        ({"since": "2026-01-01"}, "needs a date column"),
        ({"weight": "minus"}, "Basket '1' needs one weight"),
        ({"weight": "uneven"}, "Basket '1' needs one weight"),
        ({"bar_right": ["z"]}, "No item has the id, name or category 'z'"),
        ({"condition": ["order"]}, "holds ids"),
        ({"ignore": ["*"]}, "no purchases"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(BadInput, match=message):
        fit(lines((1, "a", -1, 1), (1, "b", -1, 2), columns="order item minus uneven"), config(**options))
