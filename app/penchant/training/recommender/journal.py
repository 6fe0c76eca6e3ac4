"""Order lines from the whole record of sales. An attribute is a column of the file, and a feature that pages send."""

import polars as pl

from penchant.domain.kinds import RECOMMENDER
from penchant.training.journal import Journalled
from penchant.training.purchases import Extent, as_journalled, read_items, with_labels
from penchant.training.run import Run
from penchant.training.stored import Stored
from penchant_models.recommend.config import RecommenderConfig


def read(run: Run[RecommenderConfig]) -> Journalled:
    attribute = run.options.attribute
    lines = with_labels(read_items(run, _extent, [attribute] if attribute else []), run.database)
    if "rating" in lines:  # The mean counts as liking an item, and moves nobody else's rating across that line.
        lines = lines.with_columns(pl.col("rating").fill_null(pl.mean("rating") + 1e-3))
    return as_journalled(lines, ["order", "customer", "date", "item", "quantity", "rating", "item_name"])


def _extent(version: Stored) -> Extent:
    return Extent(version.of(RECOMMENDER).report.orders, version.version.trained_at.date())
