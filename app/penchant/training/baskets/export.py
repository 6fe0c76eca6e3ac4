"""The tables that `penchant export` writes for a baskets model."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from penchant.training.stored import Stored
from penchant.training.trainer import Exports
from penchant_models.baskets.browse import rule_order


def _rules(stored: Stored) -> Iterator[pl.DataFrame]:
    rules = stored.rows("rules").sort(rule_order(), maintain_order=True)
    yield _with_names(rules, stored, antecedent="antecedent_names", consequent="consequent_names")


def _itemsets(stored: Stored, only: str | None = None) -> Iterator[pl.DataFrame]:
    itemsets = stored.rows("itemsets").filter(only or True).sort("support", descending=True, maintain_order=True)
    yield _with_names(itemsets, stored, items="names")


def _items(stored: Stored) -> Iterator[pl.DataFrame]:
    items = stored.rows("items").filter(pl.col("feature").is_null(), pl.col("count") > 0).drop("id", "feature")
    yield items.sort("count", descending=True, maintain_order=True)


def _with_names(table: pl.DataFrame, stored: Stored, **added: str) -> pl.DataFrame:
    """Beside each list of ids, one of names, if the items have any."""
    named = stored.rows("items", ["item", "name"]).drop_nulls()
    if named.is_empty():
        return table
    name = pl.element().replace(named["item"], named["name"])
    return table.with_columns(pl.col(ids).list.eval(name).alias(names) for ids, names in added.items())


EXPORTS: Exports = {
    "rules": _rules,
    "itemsets": _itemsets,
    "closed": partial(_itemsets, only="closed"),
    "maximal": partial(_itemsets, only="maximal"),
    "items": _items,
}
