"""Baskets on a cluster: rows are regrouped so that each order is whole in one part."""

from itertools import accumulate

import polars as pl

from penchant.tables.cluster import Cluster, by_key
from penchant.training.baskets.options import Options
from penchant_models.baskets.fit import FittedBaskets, fit_sales
from penchant_models.baskets.gather_parts import gather_parts
from penchant_models.config import Progress
from penchant_models.parts import Parts

_ROW = "\0row"


def fit_on(
    cluster: Cluster, frames: Parts[pl.DataFrame], options: Options, progress: Progress, *, names: pl.DataFrame | None
) -> FittedBaskets:
    progress("Gathering baskets")
    heights = frames.map(len).fetch()
    if options.order is None:
        frames = frames.with_each(_numbered, accumulate(heights[:-1], initial=1))
    order = options.order or _ROW
    frames = by_key(frames, lambda frame: frame[order], cluster.parts_for(sum(heights)))
    sales, left_out = gather_parts(frames, options.model_copy(update={"order": order}), names)
    return fit_sales(sales, left_out, options, progress)


def _numbered(first: int, matrix: pl.DataFrame) -> pl.DataFrame:
    return matrix.with_columns(pl.int_range(first, first + len(matrix), dtype=pl.Int64).alias(_ROW))
