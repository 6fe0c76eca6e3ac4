"""The table that `penchant export` writes for a model of similar items."""

import numpy as np
import polars as pl

from penchant.domain.kinds import SIMILAR
from penchant.training.stored import Stored
from penchant_models.links import Links


def neighbour_rows(items: list[str], links: Links) -> pl.DataFrame:
    """What the model learned, before any filter: each item's neighbours, the best first."""
    positive = links.weights > 0
    rows, _ = positive.nonzero()
    names = pl.Series(items, dtype=pl.String)
    return pl.DataFrame(
        {
            "item": names.gather(rows),
            "rank": np.cumsum(positive, axis=1)[positive],
            "neighbour": names.gather(links.items[positive]),
            "score": links.weights[positive],
        }
    )


def _neighbours(model: Stored) -> list[pl.DataFrame]:
    scorer = model.of(SIMILAR).scorer
    return [neighbour_rows(scorer.manifest.items, scorer.links)]


EXPORTS = {"neighbours": _neighbours}
