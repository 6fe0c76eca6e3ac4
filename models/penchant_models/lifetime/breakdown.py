"""Customers' values by any attribute that is known of them: country, channel, age."""

from itertools import pairwise

import numpy as np
import polars as pl

from penchant_models.errors import BadInput
from penchant_models.frames import Frame, as_ids, as_polars
from penchant_models.lifetime.intervals import around
from penchant_models.lifetime.report import BINS, Breakdown, Group
from penchant_models.values import as_category

COLUMNS = ("customer_id", "p_alive", "expected_purchases", "expected_spend", "clv", "value_bin")
"""The columns of the values that a breakdown reads."""
MAX_GROUPS = 50
BLANK, SEVERAL, ABSENT, OTHER = "(blank)", "(several)", "(not in the file)", "(all others)"
_MAX_NUMBER_LEVELS = 12
_BANDS = 5


def break_down(values: pl.DataFrame, attributes: Frame, *, customer: str, by: str) -> Breakdown:
    """Sums up values by an attribute. Each customer is in one group, however many rows `attributes` has of them."""
    frame = as_polars(attributes, customer, by)
    pairs = pl.DataFrame({"customer_id": as_ids(frame[customer]), "level": frame[by]})
    known = pairs.join(values, on="customer_id", how="semi")
    if known.is_empty():
        theirs = ", ".join(map(repr, pairs["customer_id"].drop_nulls().unique(maintain_order=True).head(3)))
        ours = ", ".join(map(repr, values["customer_id"].sort().head(3)))
        raise BadInput(f"No id in {customer!r} ({theirs}) is that of a valued customer ({ours}).", "customer")

    named, order = _name_levels(known["level"])
    name = pl.col("name").drop_nulls()
    labels = (
        known.with_columns(name=named)
        .group_by("customer_id")
        .agg(pl.when(name.n_unique() > 1).then(pl.lit(SEVERAL)).otherwise(name.first()).fill_null(BLANK).alias("name"))
    )
    labelled = values.join(labels, on="customer_id", how="left").with_columns(pl.col("name").fill_null(ABSENT))
    groups = _groups(_pool_rare(labelled))
    places = {label: place for place, label in enumerate([*order, OTHER, SEVERAL, BLANK, ABSENT])}
    groups.sort(key=lambda group: (places.get(group.name, -1), -group.total_value, group.name))
    return Breakdown(attribute=by, customers=len(values), matched=len(labels), groups=groups)


def _name_levels(levels: pl.Series) -> tuple[pl.Series, list[str]]:
    """Each row's group, and the groups' order if they have one: numbers go by size or fifths, and dates by year."""
    if levels.dtype in (pl.Date, pl.Datetime):
        years = levels.dt.year().cast(pl.String)
        return years, years.drop_nulls().unique().sort().to_list()
    if not levels.dtype.is_numeric():
        return _commonest_spelling(levels.cast(pl.String)), []
    numbers = levels.cast(pl.Float64).fill_nan(None)
    present = numbers.drop_nulls().to_numpy()
    edges = np.unique(present)
    if len(edges) > _MAX_NUMBER_LEVELS:
        edges = np.unique(np.quantile(present, np.arange(_BANDS) / _BANDS, method="higher"))
        names = [f"{low:.12g} to under {high:.12g}" for low, high in pairwise(edges)]
        names.append(f"{edges[-1]:.12g} or more")
    else:
        names = [f"{edge:.15g}" for edge in edges]
    place = pl.Series(np.searchsorted(edges, numbers.to_numpy(), side="right") - 1).set(numbers.is_null(), None)
    return pl.Series(names, dtype=pl.String).gather(place), names


def _commonest_spelling(levels: pl.Series) -> pl.Series:
    spellings = levels.drop_nulls().value_counts().sort("count", levels.name, descending=[True, False])[levels.name]
    shown: dict[str | None, str | None] = {None: None}
    names = [shown.setdefault(as_category(spelling), spelling.strip()) for spelling in spellings]
    return levels.replace_strict(spellings, pl.Series(names, dtype=pl.String), default=None)


def _pool_rare(labelled: pl.DataFrame) -> pl.DataFrame:
    unknown = [BLANK, SEVERAL, ABSENT]
    sizes = labelled["name"].value_counts().filter(~pl.col("name").is_in(unknown))
    kept = sizes.sort("count", "name", descending=[True, False])["name"].head(MAX_GROUPS).to_list()
    return labelled.with_columns(pl.when(pl.col("name").is_in(kept + unknown)).then("name").otherwise(pl.lit(OTHER)))


def _groups(labelled: pl.DataFrame) -> list[Group]:
    clv, everything = pl.col("clv"), float(labelled["clv"].sum())
    rows = labelled.group_by("name").agg(
        customers=pl.len(),
        total_value=clv.sum(),
        spread=clv.std().fill_null(0),
        mean_p_alive=pl.col("p_alive").mean(),
        mean_purchases=pl.col("expected_purchases").mean(),
        mean_spend=pl.col("expected_spend").mean(),
        bins=pl.struct((pl.col("value_bin") == name).sum().alias(name) for name in BINS),
    )
    groups = []
    for row in rows.iter_rows(named=True):
        customers, total, spread = row["customers"], row["total_value"], row.pop("spread")
        mean = around(total / customers, spread / customers**0.5, floor=0) if customers > 1 else None
        groups.append(
            Group(**row, mean_value=total / customers, mean_interval=mean, value_share=total / (everything or 1))
        )
    return groups
