"""Baskets from the whole record of sales: each order is one."""

from fnmatch import fnmatchcase

import polars as pl

from penchant.domain.kinds import BASKETS
from penchant.training.baskets.options import Options
from penchant.training.journal import Journalled
from penchant.training.purchases import Extent, as_journalled, read_items, with_labels
from penchant.training.run import Run
from penchant.training.stored import Stored
from penchant_models.baskets.gather import DATE_PARTS
from penchant_models.values import fold


def read(run: Run[Options]) -> Journalled:
    lines = read_items(run, _extent, [name for name in run.options.condition if fold(name) not in DATE_PARTS])
    if "weight" in lines:
        lines = lines.with_columns(pl.col("weight").fill_null(strategy="mean"))
    roles = ["order", "customer", "date", "item", "quantity", "weight"]
    if not run.options.names:
        known = run.forerunner.rows("items", ["item", "name", "category"]) if run.forerunner else None
        lines, roles = with_labels(lines, run.database, known), [*roles, "item_name", "item_category"]
    ignore = run.options.ignore
    if run.options.layout == "matrix":  # What a matrix ignored was a column, and is no item of the lines.
        items = lines["item"].unique()
        ignore = tuple(text for text in ignore if any(fnmatchcase(fold(item), fold(text)) for item in items))
    return as_journalled(lines, roles, layout="orders", ignore=ignore)


def _extent(version: Stored) -> Extent:
    return Extent(version.of(BASKETS).report.baskets, version.version.trained_at.date())
