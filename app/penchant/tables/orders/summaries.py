"""Finds the rows that only sum up an order, as tills and marketplaces put them among its lines."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from penchant.tables.orders.columns import Columns
from penchant.tables.orders.headers import Headers
from penchant.tables.orders.sample import Sample
from penchant.tables.values.text import by_distinct

_TOTAL = r"(?i)^\W*((sub|grand|order)?\W?tota(l|ls|le|al)|(zwischen|gesamt)?summe|gesamt)\W*$"
_ENOUGH_ORDERS = 5
_MOST_WORDS = 5
_TO_THE_CENT = 0.005
_WITH_CHARGES = (0.5, 2)
"""How a summary's money may stand to that of its lines, after discounts or with tax and shipping."""


@dataclass(frozen=True)
class Summaries:
    """How to tell the rows that sum up an order."""

    columns: tuple[str, ...]
    """The columns that name a line's item."""
    words: tuple[str, ...] = ()
    """This table's own words for a total."""

    def marks(self, text_of: Callable[[str], pl.Series]) -> pl.Series:
        """Marks the rows whose item is blank in each of its columns, or is a word such as Total."""
        marks = (by_distinct(text_of(name), self._says_total).fill_null(True) for name in self.columns)
        return pl.select(pl.all_horizontal(marks)).to_series()

    def _says_total(self, labels: pl.Series) -> pl.Series:
        return labels.str.normalize("NFKC").str.contains(_TOTAL) | labels.is_in(self.words)


def find_summaries(sample: Sample, headers: Headers, columns: Columns) -> Summaries | None:
    """The rows that name no item, or always the same one, if they hold what their order's other lines come to."""
    found = columns.found
    if not {"order", "item"} <= found.keys():
        return None
    labels = tuple(found[role] for role in ("item", "item_name") if role in found)
    rows = pl.DataFrame({"order": sample.text(found["order"])})
    rows = rows.with_columns(word=pl.coalesce(map(sample.text, labels)), named=Summaries(labels).marks(sample.text))
    frequent = rows.filter(~pl.col("named")).group_by("word").agg(pl.n_unique("order")).top_k(_MOST_WORDS, by="order")
    words = frequent.filter(2 * pl.col("order") > rows["order"].n_unique())["word"].sort().to_list()
    if not words and not rows["named"].any():
        return None
    units = sample.numbers(found["quantity"]).fill_null(1) if "quantity" in found else 1
    for name in dict.fromkeys(headers.every("amount") + headers.every("price")):
        values = sample.numbers(name)
        for line in values, values * units:
            valued = rows.with_columns(value=values, line=line)
            totals = tuple(word for word in words if _follows_the_rest(valued.remove("named"), word, words))
            if totals or _sum_up(valued.rename({"named": "is_summary"})):
                own = (sample.text(label).filter(rows["word"].is_in(totals)).drop_nulls().unique() for label in labels)
                return Summaries(labels, tuple(word for some in own for word in some))
    return None


def _follows_the_rest(rows: pl.DataFrame, word: str, frequent: list[str]) -> bool:
    """Whether a label's money is mostly the same multiple of its order's other lines, as that of no real item is."""
    for aside in [word], frequent:
        whole = pl.col("line").filter(~pl.col("word").is_in(aside)).sum()
        sums = rows.group_by("order").agg(summary=pl.col("value").filter(pl.col("word") == word).max(), whole=whole)
        sums = sums.filter(pl.col("summary") > 0, pl.col("whole") > 0)
        ratio = pl.col("summary") / pl.col("whole")
        alike = sums.filter((ratio / ratio.median() - 1).abs() < _TO_THE_CENT, ratio.is_between(*_WITH_CHARGES))
        if alike["whole"].n_unique() >= _ENOUGH_ORDERS and 2 * len(alike) > len(sums):
            return True
    return False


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
