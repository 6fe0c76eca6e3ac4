"""The tables of a recommender itself. Customers' offers pass the last filter, and so are in `operations`."""

import polars as pl

from penchant.training.recommender.summary import figures
from penchant.training.similar.export import neighbour_rows
from penchant.training.stored import Stored


def _neighbours(model: Stored) -> list[pl.DataFrame]:
    return [neighbour_rows(model.scorer.manifest.items, model.scorer.tables.links)]


def _comparison(model: Stored) -> list[pl.DataFrame]:
    report = model.report
    rows = [(result.method, result.settings, result.metrics) for result in report.compared]
    rows.append((report.served, "as served", report.metrics))
    return [pl.DataFrame({"method": name, "settings": how, **figures(metrics)} for name, how, metrics in rows)]


EXPORTS = {"neighbours": _neighbours, "comparison": _comparison}
