"""What an audience's rule can test in the rows that are kept with a model."""

import polars as pl

from penchant_models.audiences.labelled import Labelled
from penchant_models.values import fold


def features_of(rows: pl.DataFrame) -> pl.DataFrame:
    """Gives the kept rows' features without dates, since no rule can compare one."""
    return rows["features"].struct.unnest().select(pl.exclude(pl.Date))


def testable(rows: pl.DataFrame, model: str) -> dict[str, pl.Series]:
    """The features, the score and the segment, by folded name: servers ignore the case of names."""
    facts = {f"{fact}.{model}": rows[fact] for fact in ("score", "segment")}
    return {fold(name): column for name, column in (features_of(rows).to_dict() | facts).items()}


def labelled(rows: pl.DataFrame, *added: pl.Series) -> Labelled:
    """The rows as the audience search takes them, with any further columns to test."""
    features, held_out = features_of(rows).with_columns(added), rows["split"] == "held_out"
    return Labelled(features, rows["outcome"], held_out, rows["weight"], rows["score"], rows["group"])
