"""Ranking, searching and paging through rules and itemsets."""

from collections.abc import Sequence

import polars as pl

from penchant_models.baskets.baskets import find_items, names_of
from penchant_models.baskets.queries import Itemset, ItemsetPage, ItemsetQuery, Measure, Paging, RulePage, RuleQuery
from penchant_models.baskets.report import Rule
from penchant_models.words import words_of

_SIDES = {"either": ("antecedent", "consequent"), "left": ("antecedent",), "right": ("consequent",)}


def top_rules(rules: pl.DataFrame, items: pl.DataFrame, query: RuleQuery) -> RulePage:
    """A page of the rules that the query asks for."""
    tests = _item_tests(items, query.item, _SIDES[query.side])
    if query.search:
        text = pl.concat_str("item", "name", "category", separator=" ", ignore_nulls=True).str.to_lowercase()
        found = items.filter(True, *(text.str.contains(word, literal=True) for word in words_of(query.search)))
        tests.append(_holds(_SIDES[query.side], found["item"]))
    if query.offers_only:
        tests.append(gives_offers(items))
    total, page = _page(rules, tests, rule_order(query.by), query)
    rows = [Rule(**row) for row in page.iter_rows(named=True)]
    shown = [item for rule in rows for item in rule.antecedent + rule.consequent]
    return RulePage(total=total, rows=rows, names=names_of(items, shown))


def top_itemsets(itemsets: pl.DataFrame, items: pl.DataFrame, query: ItemsetQuery) -> ItemsetPage:
    """The commonest first."""
    tests = [*_item_tests(items, query.item, ["items"]), pl.col("items").list.len() >= query.min_length]
    if query.only:
        tests.append(pl.col(query.only))
    total, page = _page(itemsets, tests, [-pl.col("support")], query)
    rows = [Itemset(**row) for row in page.iter_rows(named=True)]
    return ItemsetPage(total=total, rows=rows, names=names_of(items, [item for row in rows for item in row.items]))


def gives_offers(items: pl.DataFrame) -> pl.Expr:
    """A rule with a longer right side adds nothing: each of its items has a rule of its own that is as sure."""
    sound = pl.col("significant") & ~pl.col("redundant") & (pl.col("lift") > 1) & (pl.col("consequent").list.len() == 1)
    fees = items["item"].filter(items["fee"])
    return sound & ~_holds(_SIDES["either"], fees) if len(fees) else sound


def rule_order(by: Measure = "confidence") -> list[pl.Expr]:
    """Keys that rise from the best rule to the worst. A null conviction is infinite, and sorts first."""
    ties = [-pl.col(name) for name in ("confidence", "lift", "count") if name != by]
    return [pl.col(by) if by == "p_value" else -pl.col(by), *ties]


def _item_tests(items: pl.DataFrame, wanted: Sequence[str], columns: Sequence[str]) -> list[pl.Expr]:
    return [_holds(columns, items["item"].filter(find_items(items, [text], "item"))) for text in wanted]


def _holds(columns: Sequence[str], any_of: pl.Series) -> pl.Expr:
    return pl.any_horizontal(pl.col(columns).list.eval(pl.element().is_in(any_of.implode())).list.any())


def _page(table: pl.DataFrame, tests: list[pl.Expr], order: list[pl.Expr], paging: Paging) -> tuple[int, pl.DataFrame]:
    """Gives the number of matching rows and a page of them. Only row numbers are sorted, as lists move slowly."""
    matching = table.lazy().with_row_index().filter(*tests, True).sort(order, maintain_order=True)
    rows = matching.select("index").collect()["index"]
    return len(rows), table[rows.slice(paging.offset, paging.limit)]
