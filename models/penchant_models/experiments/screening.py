"""Finds what a readout must bound, so that no one visitor or address decides it. Nothing here is told the arms."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from penchant_models.crowds import Crowds, fair_share
from penchant_models.experiments.extremes import cap_of

HOUSEHOLD = 2
"""An address is never left out for the outcomes of so few visitors. The cap bounds those."""


def totals(outcomes: pl.DataFrame, measure: str) -> NDArray[np.float64]:
    """Each visitor's sum of the column `measure`."""
    return outcomes.group_by("visitor_id").agg(pl.sum(measure))[measure].to_numpy()


def reporting_crowds(outcomes: pl.DataFrame, measures: Iterable[str]) -> Crowds:
    """The addresses that report more than their fair share of one type of event, by any of its `measures`.

    `outcomes` has a row for each `visitor_id` and `address_hash`, which is null for a back end, and a column for each
    measure.
    """
    addresses = set[str]()
    for measure in measures:
        size = pl.col(measure).abs().clip(upper_bound=cap_of(outcomes[measure].to_numpy()))
        sizes = outcomes.select("address_hash", size=size).filter(pl.col("size") > 0)
        values = sizes["size"].to_numpy()
        limit = fair_share(float(values @ values), float(values.mean())) if len(values) else 0
        shares = sizes.drop_nulls().group_by("address_hash").agg(pl.sum("size"), pl.len())
        addresses.update(shares.filter(pl.col("size") > limit, pl.col("len") > HOUSEHOLD)["address_hash"])
    kept = without(outcomes, sorted(addresses))["visitor_id"].n_unique()
    return Crowds(sorted(addresses), outcomes["visitor_id"].n_unique() - kept, kept)


def without(outcomes: pl.DataFrame, addresses: list[str]) -> pl.DataFrame:
    return outcomes.filter(~pl.col("address_hash").is_in(addresses).fill_null(False))
