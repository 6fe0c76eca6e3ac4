"""Finds the rows that only sum up an order, as tills and marketplaces put them among its lines."""

from collections.abc import Iterable

import polars as pl

from penchant.tables.orders.columns import Columns
from penchant.tables.orders.headers import Headers
from penchant.tables.orders.sample import Sample
from penchant.tables.values.text import by_distinct

_TOTAL = r"(?i)^\W*((sub|grand|order)?\W?tota(l|ls|le|al)|(zwischen|gesamt)?summe|gesamt)\W*$"
_ENOUGH_ORDERS = 5
_WITH_CHARGES = (0.5, 2)
"""How a summary's money may stand to that of its lines, after discounts or with tax and shipping."""


def names_no_item(labels: Iterable[pl.Series]) -> pl.Series:
    """Marks the rows whose item is blank in each of its columns, or is a word such as Total."""
    marks = (by_distinct(label, _says_total).fill_null(True) for label in labels)
    return pl.select(pl.all_horizontal(marks)).to_series()


def _says_total(labels: pl.Series) -> pl.Series:
    return labels.str.normalize("NFKC").str.contains(_TOTAL)


def find_summaries(sample: Sample, headers: Headers, columns: Columns) -> tuple[str, ...]:
    """The item's columns, if the rows that name no item hold what their order's other lines come to."""
    found = columns.found
    labels = tuple(found[role] for role in ("item", "item_name") if role in found)
    if not {"order", "item"} <= found.keys() or not (is_summary := names_no_item(map(sample.text, labels))).any():
        return ()
    rows = pl.DataFrame({"order": sample.text(found["order"]), "is_summary": is_summary})
    units = sample.numbers(found["quantity"]).fill_null(1) if "quantity" in found else 1
    for name in dict.fromkeys(headers.every("amount") + headers.every("price")):
        values = sample.numbers(name)
        if any(_sum_up(rows.with_columns(value=values, line=line)) for line in (values, values * units)):
            return labels
    return ()


def _sum_up(rows: pl.DataFrame) -> bool:
    """Only orders with lines of different worth are evidence, since an order's total may stand on each line."""
    lines = pl.col("line").filter(~pl.col("is_summary")).drop_nulls()
    orders = rows.drop_nulls("order").group_by("order")
    sums = orders.agg(
        summary=pl.col("value").filter("is_summary").max(),
        whole=lines.sum(),
        dearest=lines.max(),
        values=pl.col("value").filter(~pl.col("is_summary")).drop_nulls().n_unique(),
    ).filter(pl.col("values") > 1, pl.col("summary").is_not_null())
    fits = (sums["summary"] / sums["whole"]).is_between(*_WITH_CHARGES) & (sums["summary"] > sums["dearest"])
    return len(sums) >= _ENOUGH_ORDERS and fits.sum() >= 0.9 * len(sums)
