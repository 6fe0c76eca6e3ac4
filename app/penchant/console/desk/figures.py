"""The plots of experiments, traffic and single decisions."""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from itertools import accumulate, cycle

from penchant.console.figures import theme
from penchant.console.figures.theme import Figure, Trace, axis, band, bars, figure, line
from penchant.domain.decisions import Propensity
from penchant_models.drift.report import Shift
from penchant_models.experiments.report import Projection, Readout

MAX_STEPS = 10
_DAY, _DAY_MS = timedelta(days=1), 86_400_000
_CHANCES = (0.0001, 0.001, 0.003, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.99, 0.999)
_FINE_CHANCES = tuple(step / 100 for step in range(1, 100))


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
            list(accumulate((month.estimate for month in scenario.months), initial=0.0)),
            "%{y:,.0f} by month %{x}",
            *((theme.ACCENT, "solid") if scenario.months is middle else (theme.MUTED, dash)),
            name=f"{scenario.half_life_days:g} days",
        )
        for scenario, dash in zip(projection.scenarios, cycle(("dash", "solid", "dot")))
    ]
    x, y = axis("Months after shipping", dtick=1), axis("Extra revenue so far", "~s")
    return figure(band(months, lows, highs), *lines, x=x, y=y)


def by_day(series: Mapping[str, Mapping[str, float]], spec: str, *, stacked: bool = True) -> Figure:
    """`series` holds each placement's figure by day. A week is shown at least."""
    tip = "%{fullData.name}, %{x|%e %b}: %{y:" + spec + "}"
    traces = [
        (bars if stacked else line)(list(days), list(days.values()), tip, colour, name=name)
        for (name, days), colour in zip(series.items(), cycle(theme.SERIES))
    ]
    look: Trace = {"width": 0.7 * _DAY_MS} if stacked else {"mode": "lines+markers", "marker": {"size": 5}}
    traces = [trace | look for trace in traces]
    known = [datetime.fromisoformat(day) for days in series.values() for day in days]
    first, last = min(*known, max(known) - 6 * _DAY) - _DAY / 2, max(known) + _DAY / 2
    step = math.ceil((last - first).days / 5) * _DAY_MS
    x = axis("", "%e %b", type="date", range=[str(first), str(last)], dtick=step)
    return figure(*traces, x=x, y=axis("", "~s" if stacked else "~%", rangemode="tozero"), barmode="stack", height=240)


def then_and_now(shift: Shift) -> Figure:
    shares = [share for share in shift.shares if share.training or share.live]
    labels, places, tip = [share.label for share in shares], list(range(len(shares))), "%{text}: %{y:.1%}"
    return figure(
        bars(places, [share.training for share in shares], tip, theme.FAINT, name="In training", text=labels),
        bars(places, [share.live for share in shares], tip, theme.ACCENT, name="Live", text=labels),
        x=theme.labelled(labels, tickangle=-35 if len(labels) > 8 else "auto"),
        y=axis("Share of sessions", "~%"),
        height=320,
    )


def waterfall(answer: Propensity) -> Figure:
    """From the base to this visitor. SHAP values add up in log-odds, so that is the scale; its marks are chances."""
    steps = [(_stated(reason["feature"], reason["value"]), reason["contribution"]) for reason in answer["reasons"]]
    if len(rest := steps[MAX_STEPS - 1 :]) > 1:
        steps[MAX_STEPS - 1 :] = [(f"{len(rest)} other features", sum(push for _, push in rest))]
    labels, pushes = zip(*steps, strict=True)
    totals = list(accumulate(pushes, initial=answer.get("shap_base", 0.0)))
    moves = [[chance(totals[place]), chance(totals[place + 1]), push] for place, push in enumerate(pushes)]
    tip = "%{text}<br>%{customdata[0]:.1%} → %{customdata[1]:.1%} (%{customdata[2]:+.2f} in log-odds)"
    colours, rows = [theme.ACCENT if push > 0 else theme.WARM for push in pushes], list(range(1, len(steps) + 1))
    more = {"orientation": "h", "base": totals[:-1], "text": labels, "customdata": moves}
    ends = [totals[0], totals[-1]]
    marks = theme.dots(
        ends, [0, len(steps) + 1], marker={"color": theme.INK}, text=[f"{chance(at):.1%}" for at in ends]
    )
    links = [(at, row + end) for row, at in enumerate(totals) for end in (0.35, 0.65, math.nan)]
    return figure(
        line([at for at, _ in links], [row for _, row in links], colour=theme.FAINT),
        bars(pushes, rows, tip, colours, **more),
        marks | {"mode": "markers+text", "textposition": "middle right", "textfont": {"color": theme.INK}},
        x=_chance_axis(totals),
        y=theme.labelled(["On average", *labels, "This visitor"], range=[len(steps) + 1.5, -0.5]),
        height=70 + 30 * (len(steps) + 2),
    )


def chance(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


def _stated(feature: str, value: object) -> str:
    if value is None:
        return f"{feature} not known"
    return f"{feature} = {value:.10g}" if isinstance(value, float) else f"{feature} = {value}"


def _chance_axis(totals: Sequence[float]) -> dict[str, object]:
    margin = max((max(totals) - min(totals)) / 7, 0.1)
    low, high = min(totals) - margin, max(totals) + margin
    marks = [share for share in _CHANCES if chance(low) < share < chance(high)]
    if len(marks) < 3:
        fine = [share for share in _FINE_CHANCES if chance(low) < share < chance(high)]
        marks = fine[:: len(fine) // 7 + 1] or marks
    ticks: Trace = {"tickvals": [math.log(p / (1 - p)) for p in marks], "ticktext": [f"{100 * p:g}%" for p in marks]}
    return axis("Chance of buying", range=[low, high], showgrid=True, zeroline=False, **ticks)
