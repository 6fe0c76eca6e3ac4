"""An experiment's plots."""

import math
from itertools import accumulate, chain, cycle

from penchant.console.figures import theme
from penchant.console.figures.theme import Figure, Trace, axis, band, bars, figure, line
from penchant_models.experiments.report import Adapting, Projection, Readout


def interval_over_time(readout: Readout) -> Figure | None:
    """Each arm's lift on every day. The first days' intervals are vast, so the axis is set by the later ones."""
    bands: list[Trace] = []
    lines: list[Trace] = []
    in_view = [0.0]
    for comparison, colour in zip(readout.comparisons, cycle(theme.SERIES)):
        known = [
            (look.day, look.lift, look.lift_low, look.lift_high)
            for look in comparison.looks
            if None not in (look.lift, look.lift_low, look.lift_high)
        ]
        if known:
            days, lifts, lows, highs = zip(*known, strict=True)
            tip = "Day %{x}: %{y:+.1%} (%{customdata[0]:+.1%} to %{customdata[1]:+.1%})"
            ends = list(zip(lows, highs, strict=True))
            bands.append(band(days, lows, highs, _faint(colour)))
            lines.append(line(days, lifts, tip, colour, name=comparison.arm, customdata=ends, mode="lines+markers"))
            in_view += [*lows[len(lows) // 3 :], *highs[len(highs) // 3 :]]
    if not lines:
        return None
    margin, last = (max(in_view) - min(in_view)) / 8, max(readout.planned_days or 0, readout.day, 2)
    days_axis = axis("Day", "d", range=[0.5, last + 0.5], dtick=math.ceil(last / 15))
    lift_axis = axis("Lift over the control", "~%", range=[min(in_view) - margin, max(in_view) + margin])
    zero = {"zerolinecolor": theme.MUTED}
    return figure(*bands, *lines, x=days_axis, y=lift_axis | zero, height=290)


def shares_over_time(adapting: Adapting) -> Figure | None:
    """The arms' shares of new visitors, stacked. The control is grey, so each other arm has the colour of its lift."""
    if not adapting.periods:
        return None
    starts = [f"{period.start:%Y-%m-%d %H:%M:%S}" for period in adapting.periods]
    visitors = [period.visitors for period in adapting.periods]
    tip = "%{text}: %{y:.0%} of %{customdata:,} new visitors"
    stacked = [
        bars(
            starts,
            [period.shares[arm] for period in adapting.periods],
            tip,
            colour,
            name=arm,
            text=arm,
            customdata=visitors,
        )
        for arm, colour in zip(adapting.shares, chain([theme.FAINT], cycle(theme.SERIES)), strict=False)
    ]
    shares = axis("Share of new visitors", ".0%", range=[0, 1])
    return figure(*stacked, x=axis(type="date"), y=shares, height=290, barmode="stack", bargap=0.06, barcornerradius=0)


def _faint(colour: str) -> str:
    return "rgba({},{},{},0.12)".format(*bytes.fromhex(colour[1:]))


def revenue_over_time(projection: Projection) -> Figure:
    """The running total in each scenario, with the interval of the middle one."""
    middle = projection.scenarios[len(projection.scenarios) // 2].months
    months = list(range(len(middle) + 1))
    lows, highs = (list(accumulate((getattr(m, end) for m in middle), initial=0.0)) for end in ("low", "high"))
    lines = [
        line(
            months,
            list(accumulate((month.value for month in scenario.months), initial=0.0)),
            "%{y:,.0f} by month %{x}",
            *((theme.ACCENT, "solid") if scenario.months is middle else (theme.MUTED, dash)),
            name=f"{scenario.half_life_days:g} days",
        )
        for scenario, dash in zip(projection.scenarios, cycle(("dash", "solid", "dot")))
    ]
    x, y = axis("Months after shipping", dtick=1), axis("Extra revenue so far", "~s")
    return figure(band(months, lows, highs), *lines, x=x, y=y)
