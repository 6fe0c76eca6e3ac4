"""The look that all plots share, and the one place where their text is made safe."""

from collections.abc import Sequence
from html import escape
from typing import Any, TypeAlias

from penchant_models.estimates import Estimate

Figure: TypeAlias = dict[str, Any]
Trace: TypeAlias = dict[str, Any]

INK, MUTED, FAINT, GRID = "#1b2330", "#5d6778", "#aab2bf", "#eceef2"
ACCENT, PALE, WARM, BAD = "#3d52d5", "#b4bdf0", "#d9730d", "#c0372f"
SHADE = "rgba(61,82,213,0.11)"
SERIES = (ACCENT, WARM, "#12958f", "#b04a9e", "#6f7b8e", "#b59410", "#3b9ae1", BAD)
LOW_TO_HIGH = ((0, "#3b9ae1"), (0.5, "#8f7fd0"), (1, "#e0457b"))
MAX_LABEL = 32

_FONT = {"family": "Inter, system-ui, sans-serif", "size": 12, "color": MUTED}
_AXIS = {
    "automargin": True,
    "fixedrange": True,
    "gridcolor": GRID,
    "zerolinecolor": "#d5d9e0",
    "ticklabelstandoff": 6,
    "title": {"standoff": 10, "font": {"size": 12}},
    "separatethousands": True,
}
_TEMPLATE = {
    "layout": {
        "font": _FONT,
        "colorway": SERIES,
        "margin": {"l": 8, "r": 16, "t": 8, "b": 8},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "xaxis": _AXIS | {"showgrid": False},
        "yaxis": _AXIS,
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
        "hoverlabel": {"bgcolor": INK, "bordercolor": INK, "font": _FONT | {"color": "white"}, "align": "left"},
        "hovermode": "closest",
        "bargap": 0.3,
        "barcornerradius": 2,
    }
}


def figure(*traces: Trace, x: dict[str, Any], y: dict[str, Any], height: int = 280, **layout: Any) -> Figure:
    """Plotly reads some HTML in any text, so every string is escaped, but for a `hovertemplate`.

    Users' text therefore goes in `text`, `customdata` or `name`, and never into the template itself.
    """
    named = sum("name" in trace for trace in traces)
    data = [{"showlegend": "name" in trace, **trace} for trace in traces]
    layout = {"xaxis": x, "yaxis": y, "height": height, "showlegend": named > 1, **layout}
    return {"data": _as_text(data), "layout": _as_text(layout) | {"template": _TEMPLATE}}


def axis(title: str = "", tickformat: str = "", **more: Any) -> dict[str, Any]:
    return {"tickformat": tickformat, **({"title": {"text": title}} if title else {}), **more}


def wide_axis(title: str, values: Sequence[float], tickformat: str) -> dict[str, Any]:
    """Makes an axis for positive values, which is logarithmic if the largest is far above the smallest."""
    spread = max(values) / min(values)
    if spread < 20:
        return axis(title, tickformat)
    steps = (1,) if spread > 1_000 else (1, 2, 5)
    ticks = [step * 10.0**power for power in range(-7, 13) for step in steps]
    return axis(title, tickformat, type="log", tickvals=ticks)


def labelled(labels: Sequence[str], title: str = "", **more: Any) -> dict[str, Any]:
    """An axis for the positions 0, 1, 2…, so that labels may repeat, be cut short, or look like numbers."""
    ticks: dict[str, Any] = {"tickvals": list(range(len(labels))), "ticktext": [short(label) for label in labels]}
    return axis(title, showgrid=False, zeroline=False, **ticks, **more)


def short(label: str, most: int = MAX_LABEL) -> str:
    return label if len(label) <= most else label[: most - 1].rstrip() + "…"


def number(value: float) -> str:
    """About three significant digits, and no exponent for a large number."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def interval(estimate: Estimate) -> tuple[float, float, float]:
    return estimate.value, estimate.low, estimate.high


def hover(template: str) -> Trace:
    return {"hovertemplate": f"{template}<extra></extra>"} if template else {"hoverinfo": "skip"}


def line(
    x: Sequence[Any], y: Sequence[Any], tip: str = "", colour: str = ACCENT, dash: str = "solid", **more: Any
) -> Trace:
    """`tip` is a hover template."""
    style = {"color": colour, "dash": dash, "width": 2 if dash == "solid" else 1.5}
    return {"x": x, "y": y, "mode": "lines", "line": style, **hover(tip), **more}


def dots(x: Sequence[Any], y: Sequence[Any], tip: str = "", marker: Trace | None = None, **more: Any) -> Trace:
    style = {"color": ACCENT, "size": 8, "line": {"width": 0}, **(marker or {})}
    return {"x": x, "y": y, "mode": "markers", "marker": style, **hover(tip), **more}


def bars(x: Sequence[Any], y: Sequence[Any], tip: str = "", colour: str | Sequence[str] = ACCENT, **more: Any) -> Trace:
    return {"type": "bar", "x": x, "y": y, "marker": {"color": colour}, "textposition": "none", **hover(tip), **more}


def band(x: Sequence[Any], lows: Sequence[float], highs: Sequence[float], colour: str = SHADE) -> Trace:
    """An interval around a line."""
    outline = {"x": [*x, *reversed(x)], "y": [*highs, *reversed(lows)]}
    return {**outline, "mode": "none", "fill": "toself", "fillcolor": colour, "hoverinfo": "skip"}


def whiskers(intervals: Sequence[tuple[float, float, float]], colour: str = INK) -> dict[str, Any]:
    """Makes Plotly's `error_x` or `error_y` from (value, low, high)."""
    above, below = [high - at for at, _, high in intervals], [at - low for at, low, _ in intervals]
    return {"array": above, "arrayminus": below, "color": colour, "thickness": 1.2, "width": 0}


def ranking(labels: Sequence[str], values: Sequence[float], tip: str, x: dict[str, Any], **more: Any) -> Figure:
    """Bars from the top down. In `tip`, `%{text}` is the whole label."""
    trace = bars(values, list(range(len(labels))), tip, orientation="h", text=labels, **more)
    rows = labelled(labels, range=[len(labels) - 0.5, -0.5])
    return figure(trace, x=x | {"showgrid": True}, y=rows, height=max(280, 60 + 26 * len(labels)))


def _as_text(value: Any) -> Any:
    if isinstance(value, str):
        return escape(value, quote=False)
    if isinstance(value, dict):
        return {key: item if key == "hovertemplate" else _as_text(item) for key, item in value.items()}
    return [_as_text(item) for item in value] if isinstance(value, list | tuple) else value
