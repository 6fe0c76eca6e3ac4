"""A lifetime value report in words and tables."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic import JsonValue

from penchant_models.summary import Block, Facts, Grid, Note, estimated, shown

if TYPE_CHECKING:
    from penchant_models.lifetime.report import Breakdown, Errors, Holdout, LifetimeReport, Subscriptions


_MODELS = {"bgnbd": "BG/NBD", "mbgnbd": "MBG/NBD", "pareto": "Pareto/NBD"}
_amount = partial(estimated, spec=",.2f")


def headline(report: LifetimeReport) -> dict[str, JsonValue]:
    plots: dict[str, Any] = {
        "cells": True,
        "concentration": True,
        "notes": True,
        "subscriptions": {"survival"},
        "holdout": {"weeks"},
    }
    return report.model_dump(mode="json", exclude=plots) | {"cautions": list(report.notes)}


def summarise(report: LifetimeReport) -> Iterator[Block]:
    yield Facts("Data", _data(report))
    yield Facts("Model", _subscriptions(report.subscriptions) if report.subscriptions else _model(report))
    if report.holdout:
        yield from _holdout(report.holdout, report.subscriptions is not None)
    yield _bins(report)
    yield from (Note(note, "warning") for note in report.notes)


def _data(report: LifetimeReport) -> dict[str, str]:
    lines, subscriptions = report.lines, report.subscriptions is not None
    facts = {"Customers": f"{report.customers:,}, of whom {report.repeat_customers:,} came back"}
    if report.first_day:
        facts["Period"] = f"{report.first_day} to {report.as_of}"
    facts["Subscriptions" if subscriptions else "Purchase lines"] = f"{lines.purchases:,}"
    refunds = "left out" if subscriptions else f"worth {report.refunded:,.2f}; they lower spend and are no purchase"
    counts = {
        "Negative amounts" if subscriptions else "Refund lines": (lines.refunds, refunds),
        "Zero amounts": (lines.zero_amount, "left out" if subscriptions else "never counted as a repeat purchase"),
        "Without a customer": (lines.no_customer, "left out"),
        "Without a date": (lines.no_date, "left out"),
        "Without an amount": (lines.no_amount, "left out"),
        f"After {report.as_of}": (lines.after_as_of, "left out"),
        "Ids with refunds only": (report.refund_only_customers, "given no value"),
    }
    return facts | {name: f"{count:,}, {fate}" for name, (count, fate) in counts.items() if count}


def _model(report: LifetimeReport) -> dict[str, str]:
    def listed(parameters: dict[str, float] | None) -> str:
        return ", ".join(f"{name} {value:.4g}" for name, value in (parameters or {}).items())

    return {
        "Purchases": f"{_MODELS[report.model]}, in weeks: {listed(report.parameters)}",
        "Spend": f"Gamma-Gamma: {listed(report.spend_parameters)}",
    }


def _subscriptions(found: Subscriptions) -> dict[str, str]:
    estimate = found.estimated_retention
    return {
        "Subscriptions": f"{found.active:,} running, {found.ended:,} ended",
        f"Retention per {found.period}": estimated(estimate, ".1%") if estimate else f"{found.retention:.1%}, as given",
        f"Discount per {found.period}": f"{found.discount_rate:.2%}",
    }


def _holdout(holdout: Holdout, subscriptions: bool) -> Iterator[Block]:
    events, bias = "Renewals" if subscriptions else "Purchases", estimated(holdout.bias, "+z.0%")
    yield Facts(
        f"Holdout: {holdout.days:,} days from {holdout.start}, for the {holdout.customers:,} known by then",
        {
            events: f"{holdout.actual:,} actual, {holdout.predicted:,.0f} predicted: {bias}",
            "Revenue": f"{holdout.actual_revenue:,.0f} actual, {holdout.predicted_revenue:,.0f} predicted",
        },
    )

    def errors(name: str, of: Errors) -> list[str]:
        return [name, _amount(of.absolute), estimated(of.relative, ".0%"), shown(of.squared.value, ",.2f")]

    baseline = "Nobody leaves" if subscriptions else "Same as last period"
    yield Grid(
        "Error per customer, with 95% intervals",
        ["Forecast", "Absolute", "Relative", "Squared"],
        [errors("Model", holdout.errors), errors(baseline, holdout.baseline)],
    )
    yield Grid(
        f"{events} per customer in the holdout",
        ["Earlier repeats", "Customers", "Actual", "Predicted"],
        [
            [f"{row.frequency}{'+' * row.or_more}", shown(row.customers), _amount(row.actual), f"{row.predicted:.2f}"]
            for row in holdout.by_frequency
        ],
    )
    yield Grid(
        "Revenue per customer in the holdout",
        ["Bin at its start", "Customers", "Actual", "Predicted"],
        [[row.name, shown(row.customers), _amount(row.actual), f"{row.predicted:,.2f}"] for row in holdout.by_bin],
    )


def _bins(report: LifetimeReport) -> Grid:
    span = f"the next {report.horizon_days:,} days" if report.horizon_days else "all renewals to come"
    return Grid(
        f"Value of {span}: {report.total_value:,.0f}",
        ["Bin", "Customers", "Above", "Mean value", "Share", "Alive", "Purchases", "Spend"],
        [
            [
                row.name,
                shown(row.customers),
                shown(row.above, ",.2f"),
                shown(row.mean_value, ",.2f"),
                shown(row.value_share, ".0%"),
                shown(row.mean_p_alive, ".0%"),
                shown(row.mean_purchases, ",.2f"),
                shown(row.mean_spend, ",.2f"),
            ]
            for row in report.bin_summaries
        ],
    )


def summarise_breakdown(breakdown: Breakdown) -> Grid:
    return Grid(
        f"Value by {breakdown.attribute}: {breakdown.matched:,} of {breakdown.customers:,} customers are in the file",
        [breakdown.attribute, "Customers", "Mean value (95% interval)", "Share", "High"],
        [
            [
                group.name,
                shown(group.customers),
                _amount(group.mean_interval) if group.mean_interval else shown(group.mean_value, ",.2f"),
                shown(group.value_share, ".1%"),
                shown(group.bins["high"] / group.customers, ".0%"),
            ]
            for group in breakdown.groups
        ],
    )
