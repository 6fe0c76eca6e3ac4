"""A lifetime value model's plots."""

import math

from penchant.console.figures import theme
from penchant.console.figures.theme import Figure, axis, band, bars, dots, figure, interval, labelled, line, whiskers
from penchant_models.lifetime.report import BINS, Holdout, LifetimeReport, Subscriptions

_LEAST = 0.01
"""Anything less is drawn here. A customer who has left may expect 10⁻¹⁵ purchases."""
_COLOURS = {"high": theme.ACCENT, "medium": "#12958f", "low": theme.FAINT}


def weekly(holdout: Holdout, events: str, cumulative: bool = False) -> Figure | None:
    """A week of fewer than seven days would look like a slump, so only the running total shows it."""
    weeks = [week for week in holdout.weeks if cumulative or week.days == 7]
    if not weeks:
        return None
    days = [week.start for week in weeks]
    actual = [week.cumulative_actual if cumulative else week.actual for week in weeks]
    predicted = [week.cumulative_predicted if cumulative else week.predicted for week in weeks]
    held_out = {"type": "rect", "x0": holdout.start, "x1": days[-1], "yref": "paper", "y0": 0, "y1": 1}
    held_out |= {"fillcolor": "#f0f2f6", "line": {"width": 0}, "layer": "below"}
    held_out["label"] = {"text": "Held out", "textposition": "bottom center", "font": {"size": 12}}
    return figure(
        line(days, actual, "%{y:,.0f} actual", theme.INK, name="Actual"),
        line(days, predicted, "%{y:,.0f} predicted", theme.WARM, name="Predicted"),
        x=axis(type="date", hoverformat="Week of %e %b %Y"),
        y=axis(events.capitalize(), rangemode="tozero"),
        shapes=[held_out] if days[-1] > holdout.start else [],
        hovermode="x",
    )


def by_frequency(holdout: Holdout, events: str) -> Figure | None:
    if not (rows := holdout.by_frequency):
        return None
    places, actual = list(range(len(rows))), [interval(row.actual) for row in rows]
    return figure(
        bars(places, [row.predicted for row in rows], "%{y:.2f} predicted", "#f3cfa8", name="Predicted"),
        dots(
            places,
            [at for at, *_ in actual],
            "%{y:.2f} actual",
            {"color": theme.INK},
            error_y=whiskers(actual),
            name="Actual",
        ),
        x=labelled([f"{row.frequency}{'+' * row.or_more}" for row in rows], f"Earlier {events}"),
        y=axis(f"{events.capitalize()} per customer"),
    )


def purchases_and_spend(report: LifetimeReport) -> Figure | None:
    if not report.cells:
        return None
    most, traces = max(cell.customers for cell in report.cells), []
    tip = "%{customdata:,} customers: %{x:,.2f} purchases of %{y:,.2f}"
    for name in BINS:
        if cells := [cell for cell in report.cells if cell.bin == name]:
            sizes = [round(4 + 18 * math.sqrt(cell.customers / most), 1) for cell in cells]
            x, y = [max(cell.purchases, _LEAST) for cell in cells], [max(cell.spend, _LEAST) for cell in cells]
            counts = [cell.customers for cell in cells]
            marker = {"color": _COLOURS[name], "size": sizes, "opacity": 0.6}
            traces.append(dots(x, y, tip, marker, customdata=counts, name=name.capitalize()))
    return figure(
        *traces,
        x=theme.wide_axis("Expected purchases", [x for trace in traces for x in trace["x"]], ",~g"),
        y=theme.wide_axis("Expected spend per purchase", [y for trace in traces for y in trace["y"]], ",~g"),
        legend={"itemsizing": "constant"},
        height=320,
    )


def concentration(report: LifetimeReport) -> Figure:
    shares = [place / 100 for place in range(len(report.concentration))]
    return figure(
        line(shares, report.concentration, "The top %{x:.0%} hold %{y:.0%} of the value", name="These customers"),
        line([0, 1], [0, 1], colour=theme.FAINT, dash="dot", name="If all were equal"),
        x=axis("Customers, most valuable first", ".0%"),
        y=axis("Share of value", ".0%", range=[0, 1.02]),
        height=320,
    )


def survival(subscriptions: Subscriptions) -> Figure | None:
    if not (points := subscriptions.survival):
        return None
    renewals = [point.renewals for point in points]
    seen, lows, highs = zip(*(interval(point.observed) for point in points), strict=True)
    return figure(
        band(renewals, lows, highs),
        line(renewals, seen, "%{y:.0%} renewed %{x} times", theme.INK, name="Actual"),
        line(renewals, [point.modelled for point in points], "%{y:.0%} modelled", theme.WARM, name="Modelled"),
        x=axis("Renewals"),
        y=axis("Still subscribed", ".0%", rangemode="tozero"),
    )
