"""Values in the order of their ids. Rows that arrive otherwise make a database rewrite its pages again and again."""

from functools import partial

import polars as pl

from penchant_models.parts import Parts, positions


def in_key_order(values: Parts[pl.DataFrame]) -> Parts[pl.DataFrame]:
    if (into := len(values)) > 1:
        # Each part is a random sample of the customers, so any one shows where to cut them all.
        cuts = Parts(values.handles[:1], values.runner).map(partial(_cuts, into=into)).fetch()[0]
        values = values.regrouped(partial(_cut, cuts), pl.concat, into)
    return values.map(lambda part: part.sort("customer_id"))


def _cuts(values: pl.DataFrame, into: int) -> pl.Series:
    return values["customer_id"].sort()[[len(values) * at // into for at in range(1, into)]]


def _cut(cuts: pl.Series, values: pl.DataFrame, into: int) -> list[pl.DataFrame]:
    places = cuts.search_sorted(values["customer_id"]).cast(pl.UInt16).to_numpy()
    return [values[rows] for rows in positions(places, into)]
