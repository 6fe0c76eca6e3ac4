"""The sample of rows that is kept with a model, for audience searches and other later questions.

| Column | |
|---|---|
| `split` | `fit`, `choose` or `held_out` |
| `outcome`, `weight` | Whether the row bought, and how much it counts |
| `group` | A number shared by twins, or by one customer's rows, which intervals count as one draw |
| `score`, `segment` | What the trial says of it that is blind to the held-out rows, so that those can measure a rule |
| `features` | A struct of the features, so that any name is allowed |
| `customer_id` | Only if the model was trained with an id |
| `sensitive` | A struct of the row's group in each sensitive column, if there are any |
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from penchant_models.frames import as_dates
from penchant_models.propensity.audit import group_labels
from penchant_models.propensity.columns import find_inputs, spellings
from penchant_models.propensity.config import PropensityConfig
from penchant_models.propensity.dataset import Dataset
from penchant_models.propensity.features import Schema
from penchant_models.propensity.split import PARTS


def readable(dataset: Dataset, kept: NDArray[np.intp]) -> pl.DataFrame:
    return as_known(dataset.schema, dataset.values[kept], dataset.examples.frame[kept])


def as_known(schema: Schema, values: pl.DataFrame, frame: pl.DataFrame) -> pl.DataFrame:
    """The features as a marketer knows them: flags and dates as such, and every level in its commonest spelling."""
    sources = find_inputs(schema, frame.columns)
    for feature in schema.features:
        if feature.kind == "category":
            values = values.with_columns(spellings(frame[sources[feature.name]]).alias(feature.name))
        elif feature.kind == "flag":
            values = values.with_columns(values[feature.name].cast(pl.Boolean))
        elif feature.kind == "date":
            values = values.with_columns(as_dates(values[feature.name]))
    return values


def kept_rows(
    dataset: Dataset,
    kept: NDArray[np.intp],
    scores: NDArray[np.float64],
    segments: pl.Series,
    features: pl.DataFrame,
    config: PropensityConfig,
) -> pl.DataFrame:
    examples = dataset.examples.take(kept)
    columns = {
        "split": pl.Series(PARTS).gather(dataset.split.parts[kept]),
        "outcome": pl.Series(examples.bought),
        "weight": pl.Series(examples.weights),
        "group": pl.Series(np.unique(dataset.split.groups[kept], return_inverse=True)[1]),
        "score": pl.Series(scores),
        "segment": segments,
        "features": features.to_struct(),
    }
    if config.id:
        ids = examples.frame[config.id]
        columns["customer_id"] = spellings(ids) if ids.dtype.is_numeric() else ids.cast(pl.String)
    if config.sensitive:
        groups = [group_labels(examples.frame[column]) for column in dict.fromkeys(config.sensitive)]
        columns["sensitive"] = pl.DataFrame(groups).to_struct()
    return pl.DataFrame(columns)
