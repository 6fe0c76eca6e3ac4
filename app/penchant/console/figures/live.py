"""The plots of traffic and drift."""

import math
from collections.abc import Mapping
from datetime import datetime, timedelta
from itertools import cycle

from penchant.console.figures import theme
from penchant.console.figures.theme import Figure, Trace, axis, bars, figure, line
from penchant_models.drift.report import Shift

_DAY, _DAY_MS = timedelta(days=1), 86_400_000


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
