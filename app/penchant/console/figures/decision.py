"""Why one visitor got their score."""

import math
from collections.abc import Sequence
from itertools import accumulate

from penchant.console.figures import theme
from penchant.console.figures.theme import Figure, Trace, axis, bars, figure, line
from penchant.domain.decisions import Propensity, Uplift

MAX_STEPS = 10
_CHANCES = (0.0001, 0.001, 0.003, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.99, 0.999)
_FINE_CHANCES = tuple(step / 100 for step in range(1, 100))


def waterfall(answer: Propensity) -> Figure:
    """Draws the steps from the base to a visitor. The scale is log-odds, where SHAP adds up; its ticks are chances."""
    steps = [(_stated(reason["feature"], reason["value"]), reason["contribution"]) for reason in answer["reasons"]]
    if len(rest := steps[MAX_STEPS - 1 :]) > 1:
        steps[MAX_STEPS - 1 :] = [(f"{len(rest)} other features", sum(push for _, push in rest))]
    labels, pushes = zip(*steps, strict=True)
    totals = list(accumulate(pushes, initial=answer.get("shap_base", 0.0)))
    moves = [[_chance(totals[place]), _chance(totals[place + 1]), push] for place, push in enumerate(pushes)]
    tip = "%{text}<br>%{customdata[0]:.1%} → %{customdata[1]:.1%} (%{customdata[2]:+.2f} in log-odds)"
    colours, rows = [theme.ACCENT if push > 0 else theme.WARM for push in pushes], list(range(1, len(steps) + 1))
    more = {"orientation": "h", "base": totals[:-1], "text": labels, "customdata": moves}
    ends = [totals[0], totals[-1]]
    dots = theme.dots(
        ends, [0, len(steps) + 1], marker={"color": theme.INK}, text=[f"{_chance(at):.1%}" for at in ends]
    )
    links = [(at, row + end) for row, at in enumerate(totals) for end in (0.35, 0.65, math.nan)]
    return figure(
        line([at for at, _ in links], [row for _, row in links], colour=theme.FAINT),
        bars(pushes, rows, tip, colours, **more),
        dots | {"mode": "markers+text", "textposition": "middle right", "textfont": {"color": theme.INK}},
        x=_chance_axis(totals),
        y=theme.labelled(["On average", *labels, "This visitor"], range=[len(steps) + 1.5, -0.5]),
        height=70 + 30 * (len(steps) + 2),
    )


def effect_reasons(answer: Uplift) -> Figure | None:
    """What moves the visitor's effect away from the average, in the metric's unit."""
    if not (reasons := [reason for reason in answer["reasons"][:MAX_STEPS] if reason["contribution"]]):
        return None
    labels = [_stated(reason["feature"], reason["value"]) for reason in reasons]
    sizes = [reason["contribution"] for reason in reasons]
    colours = [theme.ACCENT if size > 0 else theme.WARM for size in sizes]
    return theme.ranking(labels, sizes, "%{text}: %{x:+.3~r}", axis("Change in the effect"), colour=colours)


def _chance(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


def _stated(feature: str, value: object) -> str:
    if value is None:
        return f"{feature} not known"
    return f"{feature} = {value:.10g}" if isinstance(value, float) else f"{feature} = {value}"


def _chance_axis(totals: Sequence[float]) -> dict[str, object]:
    margin = max((max(totals) - min(totals)) / 7, 0.1)
    low, high = min(totals) - margin, max(totals) + margin
    labelled = [share for share in _CHANCES if _chance(low) < share < _chance(high)]
    if len(labelled) < 3:
        fine = [share for share in _FINE_CHANCES if _chance(low) < share < _chance(high)]
        labelled = fine[:: len(fine) // 7 + 1] or labelled
    ticks: Trace = {
        "tickvals": [math.log(p / (1 - p)) for p in labelled],
        "ticktext": [f"{100 * p:g}%" for p in labelled],
    }
    return axis("Chance of buying", range=[low, high], showgrid=True, zeroline=False, **ticks)
