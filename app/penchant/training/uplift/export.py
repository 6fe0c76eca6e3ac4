"""The tables that `penchant export` writes for an uplift model."""

from collections.abc import Callable, Iterable

import polars as pl
import polars.selectors as cs
from pydantic import BaseModel

from penchant.domain.kinds import UPLIFT
from penchant.training.stored import Stored
from penchant_models.uplift.report import UpliftReport


def _table(part: Callable[[UpliftReport], Iterable[BaseModel]]) -> Callable[[Stored], list[pl.DataFrame]]:
    """An estimate becomes three columns, such as `gain`, `gain_low` and `gain_high`."""

    def export(model: Stored) -> list[pl.DataFrame]:
        frame = pl.DataFrame([row.model_dump(exclude={"rule", "features"}) for row in part(model.of(UPLIFT).report)])
        return [frame.unnest(cs.struct(), separator="_").rename(lambda name: name.removesuffix("_value"))]

    return export


EXPORTS = {
    "policies": _table(lambda report: report.policies),
    "segments": _table(lambda report: report.segments),
    "gains": _table(lambda report: report.curve),
    "tenths": _table(lambda report: report.tenths),
    "importance": _table(lambda report: report.drivers),
}
