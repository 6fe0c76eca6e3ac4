"""The tables of a recommender itself. Customers' offers pass the last filter, and so are in `operations`."""

import polars as pl

from penchant.domain.kinds import RECOMMENDER
from penchant.training.similar.export import neighbour_rows
from penchant.training.stored import Stored
from penchant_models.recommend.summary import figures


def _neighbours(model: Stored) -> list[pl.DataFrame]:
    scorer = model.of(RECOMMENDER).scorer
    return [neighbour_rows(scorer.manifest.items, scorer.tables.links)]


def _comparison(model: Stored) -> list[pl.DataFrame]:
    report = model.of(RECOMMENDER).report
    rows = [(result.method, result.settings, result.metrics) for result in report.compared]
    rows.append((report.served, "as served", report.metrics))
    return [pl.DataFrame({"method": name, "settings": how, **figures(metrics)} for name, how, metrics in rows)]


EXPORTS = {"neighbours": _neighbours, "comparison": _comparison}
