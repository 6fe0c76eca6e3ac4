"""What every lifetime model ends in: a table of customers' values with their bins, and a report."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import polars as pl

from penchant_models.errors import NoSignal
from penchant_models.fitted import Fitted
from penchant_models.frames import Frame, as_ids, as_polars, like
from penchant_models.lifetime.bins import Cutoffs, bin_column, concentration, scatter_cells, summarise_bins
from penchant_models.lifetime.config import LifetimeConfig
from penchant_models.lifetime.report import Holdout, LifetimeReport, LineCounts
from penchant_models.parts import Parts

_REPORTED = ("frequency", "p_alive", "expected_purchases", "expected_spend", "clv")


@dataclass(frozen=True, repr=False)
class Valuation(Fitted):
    """Each customer's expected value and bin."""

    parts: Parts[pl.DataFrame]
    report: LifetimeReport

    @property
    def values(self) -> pl.DataFrame:
        """The values have a row per customer, in an arbitrary order that does not depend on that of the input."""
        return pl.concat(self.parts)

    def values_for(self, data: Frame, customer: str = "customer_id") -> Frame:
        """The values of the customer in each row of `data`, which are null for one whom the model does not know."""
        ids = as_ids(as_polars(data, customer)[customer]).to_frame("customer_id")
        known = self.values.with_columns(as_ids(self.values["customer_id"]))
        return like(data, ids.join(known, "customer_id", "left", maintain_order="left").drop("customer_id"))

    @classmethod
    def of(cls, values: Parts[pl.DataFrame], config: LifetimeConfig, **findings: object) -> Self:
        """`findings` are the report's fields that do not follow from the values."""
        # Bins rank everyone, so a few numbers of each customer meet in one place.
        figures = values.map(lambda part: part.select(_REPORTED))
        report, cutoffs = figures.reduce(lambda parts: _report(pl.concat(parts), config, findings))
        binned = values.map(lambda part: part.with_columns(bin_column(cutoffs.assign(part["clv"].to_numpy()))))
        return cls(binned, report)


def _report(
    values: pl.DataFrame, config: LifetimeConfig, findings: dict[str, object]
) -> tuple[LifetimeReport, Cutoffs]:
    clv = values["clv"].to_numpy()
    cutoffs = Cutoffs.of(clv, config)
    places = cutoffs.assign(clv)
    summaries = summarise_bins(values, places, cutoffs)
    described = {
        "model": config.model,
        "customers": len(values),
        "repeat_customers": (values["frequency"] > 0).sum(),
        "total_value": clv.sum(),
        "bins": {summary.name: summary.customers for summary in summaries},
        "bin_summaries": summaries,
        "cells": scatter_cells(values, places),
        "concentration": concentration(clv),
    }
    return LifetimeReport.model_validate(described | findings), cutoffs


def require_purchases(lines: LineCounts) -> None:
    if not lines.purchases:
        found = ", ".join(f"{reason.replace('_', ' ')}: {count:,}" for reason, count in lines if count)
        raise NoSignal(f"No line has a customer, a date and an amount above zero ({found or 'there are no lines'}).")


def try_holdout(check: Callable[[], Holdout], config: LifetimeConfig) -> tuple[Holdout | None, list[str]]:
    """The holdout, or a note on why there is none. One that the caller asked for by date must succeed."""
    if not config.holdout:
        return None, []
    try:
        return check(), []
    except NoSignal as reason:
        if config.holdout_from:
            raise NoSignal(f"The days before {config.holdout_from} give no model. {reason}", "holdout_from") from None
        return None, ["The values are unchecked: there is too little data before the holdout to fit a model on."]
