"""Baskets from the journal: each purchase event is one, and the catalogue names its items."""

import polars as pl

from penchant.storage import training_queries
from penchant.training.baskets.options import Options
from penchant.training.journal import Journalled
from penchant.training.purchases import COLUMNS, read_lines
from penchant.training.run import Run
from penchant.training.sessions import gather
from penchant_models.baskets.gather import DATE_PARTS
from penchant_models.frames import folded
from penchant_models.values import fold


def read(run: Run[Options]) -> Journalled:
    lines = read_lines(run.database, [name for name in run.options.condition if fold(name) not in DATE_PARTS])
    settings = {**COLUMNS, "layout": "orders", "weight": None}
    if run.options.names:
        return Journalled(lines, dict(settings))
    labels = gather(run.database, training_queries.catalogue()).select(
        "folded", item_name="name", item_category="category"
    )
    lines = (
        lines.with_columns(folded=folded(pl.col("item")))
        .join(labels, "folded", "left", maintain_order="left")
        .drop("folded")
    )
    return Journalled(lines, {**settings, "item_name": "item_name", "item_category": "item_category"})
