"""Published counts and measures on public data."""

import numpy as np
import polars as pl
import pytest

from penchant_models.baskets.check import evaluate, hide_one_item
from penchant_models.baskets.config import BasketsConfig
from penchant_models.baskets.fit import fit
from penchant_models.baskets.gather import gather
from penchant_models.baskets.itemsets import frequent_itemsets
from penchant_models.baskets.mine import association_rules
from penchant_models.baskets.sales import Sales


@pytest.fixture(scope="module")
def groceries(real_data):
    return [line.split(",") for line in real_data("groceries.csv").read_text().splitlines()]


@pytest.fixture(scope="module")
def online_retail(real_data):
    text = {"InvoiceNo": pl.String, "StockCode": pl.String}
    return pl.read_csv(real_data("online_retail.csv.gz"), schema_overrides=text, try_parse_dates=True)


def rule(rules, left, right):
    same_left = pl.col("antecedent").list.sort().list.join("|") == "|".join(sorted(left))
    return rules.row(by_predicate=same_left & (pl.col("consequent").list.first() == right), named=True)


def test_groceries_give_what_arules_gives(groceries):
    report = fit(groceries, BasketsConfig(min_support=0.001, min_confidence=0.5)).report
    assert (report.baskets, report.items, report.itemsets, report.rules) == (9_835, 169, 13_492, 5_668)
    rules = association_rules(groceries, BasketsConfig(min_support=0.005, min_confidence=0.5))
    found = rule(rules, ["tropical fruit", "curd"], "yogurt")
    assert len(rules) == 120
    assert (found["count"], found["confidence"], found["lift"]) == pytest.approx((52, 0.5148515, 3.690645))


def test_instacart(real_data):
    orders, products = (pl.read_csv(real_data(f"instacart_{name}.csv.gz")) for name in ("orders", "products"))
    config = BasketsConfig(order="order_id", item="product_id", min_support=0.005, min_confidence=0.2)
    fitted = fit(orders, config, names=products.select(item="product_id", name="product_name"))
    report, by_fisher = fitted.report, (fitted.rules["adjusted_p_value"] <= 0.05).sum()
    assert (report.items, report.itemsets, report.rules, by_fisher) == (39_123, 364, 55, 55)
    assert (report.item_frequencies[0].name, report.item_frequencies[0].count) == ("Banana", 18_726)


def test_online_retail_by_description(online_retail):
    columns = {"order": "InvoiceNo", "item": "Description", "quantity": "Quantity"}
    rules = association_rules(online_retail, BasketsConfig(**columns, min_support=0.02, min_confidence=0.5))
    teacups = rule(rules, ["PINK REGENCY TEACUP AND SAUCER"], "GREEN REGENCY TEACUP AND SAUCER")
    clocks = rule(rules, ["ALARM CLOCK BAKELIKE GREEN"], "ALARM CLOCK BAKELIKE RED")
    assert (teacups["confidence"], clocks["confidence"]) == (633 / 766, 640 / 980)


@pytest.mark.parametrize(
    ("name", "answers"), [("fimi_retail.dat", {441: 580}), ("fimi_mushroom.dat", {1_625: 53_583, 813: 574_431})]
)
def test_fimi_itemsets(real_data, name, answers):
    baskets, _ = gather([line.split() for line in real_data(name).read_text().splitlines()], BasketsConfig())
    found = {
        count: len(frequent_itemsets(Sales.of(baskets), None, count / len(baskets), None, 10**6)) for count in answers
    }
    assert found == answers


def test_hit_rate_on_online_retails_last_weeks(online_retail):
    lines = online_retail.filter(pl.col("CustomerID").is_not_null(), pl.col("StockCode").str.contains(r"^\d{5}"))
    columns = {"order": "InvoiceNo", "item": "StockCode", "quantity": "Quantity", "date": "InvoiceDate"}
    fitted = fit(lines, BasketsConfig(**columns, until="2011-10-31", min_support=0.005, min_confidence=0))
    later, _ = gather(lines, BasketsConfig(**columns, since="2011-11-01"))
    result = evaluate(fitted.scorer, list(hide_one_item(later, np.random.default_rng(0))))
    assert result.hit_rate.value == pytest.approx(0.201, abs=0.02)  # Both figures depend on which items were hidden.
    assert result.best_seller_hit_rate.high < result.hit_rate.low / 2
