"""The tables that `penchant export` writes for a propensity model."""

import polars as pl

from penchant.domain.kinds import PROPENSITY
from penchant.training.stored import Stored
from penchant_models.estimates import Estimate
from penchant_models.propensity.report import PropensityReport


def segment_rows(report: PropensityReport) -> pl.DataFrame:
    """The rows of the `segments` table."""
    return pl.DataFrame(
        {
            "name": segment.name,
            "rank": rank,
            **segment.model_dump(include={"share", "rate", "rate_low", "rate_high", "lift", "above_average"}),
            "description": segment.description,
            "rule": segment.rule and segment.rule.model_dump_json(),
            "rule_precision": segment.precision,
            "rule_recall": segment.recall,
        }
        for rank, segment in enumerate(report.segments.segments, 1)
    )


def _spread(name: str, figure: Estimate) -> dict[str, float]:
    return {name: figure.value, f"{name}_low": figure.low, f"{name}_high": figure.high}


def _segments(model: Stored) -> list[pl.DataFrame]:
    report = model.of(PROPENSITY).report
    titles = [segment.title for segment in report.segments.segments]
    return [segment_rows(report).with_columns(title=pl.Series(titles))]


def _importance(model: Stored) -> list[pl.DataFrame]:
    rows = [
        {"feature": feature.name, "kind": feature.kind}
        | _spread("shap", feature.shap_importance)
        | _spread("permutation", feature.permutation_importance)
        for feature in model.of(PROPENSITY).report.features
    ]
    return [pl.DataFrame(rows)]


def _gains(model: Stored) -> list[pl.DataFrame]:
    rows = [
        {"reach": point.reach} | _spread("buyers", point.buyers) | _spread("lift", point.lift)
        for point in model.of(PROPENSITY).report.gains
    ]
    return [pl.DataFrame(rows)]


EXPORTS = {"segments": _segments, "importance": _importance, "gains": _gains}
