"""What `penchant export` writes for a lifetime value model."""

from collections.abc import Iterator

import polars as pl

from penchant.domain.errors import NotFound
from penchant.domain.kinds import CLV
from penchant.storage.lifetime import values_of
from penchant.training.stored import Stored


def values(model: Stored) -> Iterator[pl.DataFrame]:
    return model.select(values_of(model.version.id))


def weeks(model: Stored) -> Iterator[pl.DataFrame]:
    holdout = model.of(CLV).report.holdout
    if not (holdout and holdout.weeks):
        raise NotFound(f"{model.version.title} has no weekly holdout check.")
    yield pl.DataFrame([week.model_dump() for week in holdout.weeks])


EXPORTS = {"values": values, "weeks": weeks}
