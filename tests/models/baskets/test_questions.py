import polars as pl
import pytest

from penchant_models.baskets.browse import top_itemsets, top_rules
from penchant_models.baskets.config import BasketsConfig
from penchant_models.baskets.fit import fit
from penchant_models.baskets.queries import CompanionQuery, ItemsetQuery, RuleQuery
from penchant_models.baskets.questions import companions, prospects, similar_customers
from penchant_models.errors import BadInput

ORDERS = [
    ("ann", "tea cup milk"),
    ("ann", "jam"),
    ("bob", "tea cup"),
    ("cy", "tea"),
    ("cy", "cup jam"),
    ("dee", "soap"),
    (None, "tea cup jam"),
]


@pytest.fixture(scope="module")
def fitted():
    frame = pl.DataFrame([(items.split(), who) for who, items in ORDERS], ["items", "who"], orient="row")
    names = pl.DataFrame({"item": ["jam", "milk"], "name": ["Fig (100%) jam", "Milk"], "category": "Food"})
    return fit(frame, BasketsConfig(layout="lines", customer="who", min_support=0.1, min_confidence=0), names=names)


def ask(fitted, **query):
    return top_rules(fitted.rules, fitted.baskets.items, RuleQuery(**query))


@pytest.mark.parametrize(
    "by", ["confidence", "lift", "support", "count", "leverage", "conviction", "coverage", "p_value"]
)
def test_pages_run_from_the_best_rule_to_the_worst(fitted, by):
    rules = [rule for offset in range(0, 20, 5) for rule in ask(fitted, by=by, limit=5, offset=offset).rows]
    values = [float("inf") if (value := getattr(rule, by)) is None else value for rule in rules]
    assert rules == ask(fitted, by=by, limit=100).rows
    assert len(rules) == len(fitted.rules)
    assert values == sorted(values, reverse=by != "p_value")


def test_rules_are_found_by_item_side_category_and_text(fitted):
    to_milk = ask(fitted, item=["MILK "], side="right")
    assert sorted(sorted(rule.antecedent) for rule in to_milk.rows) == [["cup"], ["cup", "tea"], ["tea"]]
    assert to_milk.names == {"milk": "Milk"}
    assert ask(fitted, item=["food"], side="right").total == 6
    assert ask(fitted, item=["tea", "cup"], side="left").total == 2
    assert ask(fitted, search="(100%").rows == ask(fitted, item=["jam"]).rows
    assert ask(fitted, search=".*").total == ask(fitted, offers_only=True).total == 0


def test_maximal_itemsets_are_listed(fitted):
    page = top_itemsets(fitted.itemsets, fitted.baskets.items, ItemsetQuery(only="maximal", min_length=2))
    assert sorted(sorted(row.items) for row in page.rows) == [["cup", "jam", "tea"], ["cup", "milk", "tea"]]


def test_prospects_are_judged_on_their_whole_history(fitted):
    assert prospects(fitted.baskets, ["tea", "cup"], ["milk"]).to_list() == ["bob", "cy"]
    assert prospects(fitted.baskets, ["tea"], ["jam"]).to_list() == ["bob"]


def test_companions_of_all_or_all_but_one_item(fitted):
    every = companions(fitted.baskets, CompanionQuery(item=["tea", "cup"]))
    assert every.baskets == 3
    assert [(row.item, row.count, row.lift) for row in every.rows] == [
        ("milk", 1, pytest.approx(7 / 3)),
        ("jam", 1, pytest.approx(7 / 9)),
    ]
    nearly = companions(fitted.baskets, CompanionQuery(item=["tea", "cup"], all_but_one=True))
    assert (nearly.baskets, nearly.rows[0].item, nearly.rows[0].share) == (5, "jam", 0.4)
    assert companions(fitted.baskets, CompanionQuery(item=["soap", "tea"])).rows == []


def test_companions_among_similar_customers(fitted):
    """Bob's cosine is 2/√6 = 0.82 with Cy, and 2/√8 = 0.71 with Ann."""
    assert similar_customers(fitted.baskets, "bob", 0.7).to_list() == ["ann", "bob", "cy"]
    found = companions(fitted.baskets, CompanionQuery(item=["cup"], like="bob", min_similarity=0.75))
    assert (found.similar_customers, {row.item: row.count for row in found.rows}) == (2, {"jam": 1, "tea": 1})
    with pytest.raises(BadInput, match="no purchases by the customer 'eve'"):
        similar_customers(fitted.baskets, "eve", 0.5)
