"""Order lines to a rule table with pyfim and rusket, each fed in the fastest way found.

Run as a program, this is the script that an analyst would write: read a CSV, mine it, store the rules in SQLite.
"""

import sqlite3
import sys
from typing import Any

import polars as pl


def pyfim_rules(lines: pl.DataFrame, support: float, confidence: float) -> pl.DataFrame:
    import fim

    lines, names = _numbered(lines)
    baskets = lines.group_by("order").agg("item")["item"].to_list()
    rules = fim.arules(baskets, supp=100 * support, conf=100 * confidence, zmin=2, report="ascl", mode="o")
    consequents, antecedents, *measures = zip(*rules, strict=True)
    table = pl.DataFrame(dict(zip(("count", "support", "confidence", "lift"), measures, strict=True)))
    sizes = pl.Series([len(items) for items in antecedents])
    owners = pl.int_range(len(rules), eager=True).repeat_by(sizes).explode().set_sorted()
    items = pl.DataFrame({"rule": owners, "item": names.gather([item for items in antecedents for item in items])})
    lists = items.group_by("rule", maintain_order=True).agg("item")["item"]
    return table.with_columns(antecedent=lists, consequent=names.gather(pl.Series(consequents)))


def rusket_rules(lines: pl.DataFrame, support: float, confidence: float, method: str) -> Any:
    """A pandas frame of the rules with one consequent. rusket cannot be told to make only those."""
    import rusket

    lines, names = _numbered(lines)
    miner = rusket.FPMiner(len(names)).add_chunk(lines["order"].to_numpy(), lines["item"].to_numpy())
    itemsets = miner.mine(support, column_names=names.to_list(), method=method)
    rules = rusket.association_rules(itemsets, miner.n_transactions, min_threshold=confidence - 1e-12)
    return rules[rules["consequents"].map(len) == 1]


def _numbered(lines: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """Both peers are fastest on whole numbers."""
    names = lines["item"].unique()
    order = pl.col("order")
    if lines["order"].dtype == pl.String:
        order = order.cast(pl.Categorical(pl.Categories.random())).to_physical()
    return lines.select(order, pl.col("item").cast(pl.Enum(names)).to_physical()), names


def pandas_script(path: str, database: sqlite3.Connection, support: float, confidence: float) -> None:
    """As tutorials have it."""
    import fim
    import pandas as pd

    baskets = pd.read_csv(path).groupby("order")["item"].agg(list)
    rules = fim.arules(baskets.tolist(), supp=100 * support, conf=100 * confidence, zmin=2, report="ascl", mode="o")
    table = pd.DataFrame(rules, columns=["consequent", "antecedent", "count", "support", "confidence", "lift"])
    table.astype({"antecedent": str}).to_sql("rules", database)


def polars_script(path: str, database: sqlite3.Connection, support: float, confidence: float) -> None:
    """As someone who had tuned it would have it."""
    rules = pyfim_rules(pl.read_csv(path, infer_schema=False), support, confidence)
    database.execute(f"CREATE TABLE rules ({', '.join(rules.columns)})")
    rows = rules.with_columns(pl.col("antecedent").list.join(", ")).iter_rows()
    database.executemany("INSERT INTO rules VALUES (?, ?, ?, ?, ?, ?)", rows)


if __name__ == "__main__":
    library, path, support, confidence = sys.argv[1:]
    with sqlite3.connect("") as temporary:
        {"pandas": pandas_script, "Polars": polars_script}[library](path, temporary, float(support), float(confidence))
