"""A baskets model's plots."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate

from penchant.console.figures import theme
from penchant.console.figures.theme import Figure, Trace, axis, bars, dots, figure, labelled, line
from penchant_models.baskets.report import BasketsReport, Rule

ITEMS = 20
LARGEST_BASKET = 40
_ARC = [math.pi * step / 12 for step in range(13)]
_GAP = 0.07
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


def frequencies(report: BasketsReport) -> Figure:
    items, least = report.item_frequencies[:ITEMS], report.thresholds.min_support
    names, supports = [item.name or item.item for item in items], [item.support for item in items]
    ranked = theme.ranking(names, supports, "%{text}: in %{x:.1%} of baskets", axis("Share of baskets", "~%"))
    style = {"color": theme.WARM, "width": 1.5, "dash": "dot"}
    label = {"text": f"Least support, {least * 100:.3g}%", "font": {"color": theme.WARM}, "showarrow": False}
    ranked["layout"] |= {
        "shapes": [{"type": "line", "x0": least, "x1": least, "yref": "paper", "y0": 0, "y1": 1, "line": style}],
        "annotations": [{**label, "x": least, "xanchor": "left", "yref": "paper", "y": 1, "yanchor": "bottom"}],
        "margin": {"t": 24},
    }
    return ranked


def sizes(report: BasketsReport) -> Figure:
    """The last bar gathers the long tail."""
    counts = report.basket_sizes
    shares = zip(counts, accumulate(counts.values()), strict=True)
    last = min(LARGEST_BASKET, next(size for size, so_far in shares if so_far >= 0.999 * report.baskets))
    shown = {str(size): counts.get(size, 0) for size in range(1, last + 1)}
    colours = [theme.ACCENT] * last
    if rest := sum(count for size, count in counts.items() if size > last):
        shown[f"Over {last}"] = rest
    trace = bars(
        list(range(1, len(shown) + 1)),
        list(shown.values()),
        "%{text} items: %{y:,}",
        [*colours, theme.PALE],
        text=[*shown],
    )
    ticks = {size: str(size) for size in (range(1, last + 1) if last < 12 else (1, *range(10, last - 4, 10)))}
    ticks |= {last + 1: f"{last + 1}+"} if rest else {}
    x = axis("Items in the basket", tickvals=list(ticks), ticktext=list(ticks.values()))
    return figure(trace, x=x, y=axis("Baskets"), height=220)


def by_weekday(report: BasketsReport) -> Figure | None:
    if not report.by_weekday:
        return None
    return figure(bars(_WEEKDAYS, report.by_weekday, "%{x}: %{y:,}"), x=axis("Day"), y=axis("Baskets"), height=220)


def by_hour(report: BasketsReport) -> Figure | None:
    if not report.by_hour:
        return None
    trace = bars(list(range(24)), report.by_hour, "From %{x}:00: %{y:,}")
    return figure(trace, x=axis("Hour", dtick=3), y=axis("Baskets"), height=220)


def scatter(report: BasketsReport) -> Figure | None:
    rules = report.scatter
    if not rules.support:
        return None
    key = {"title": {"text": "Lift"}, "thickness": 8, "len": 0.7, "outlinewidth": 0}
    lifts = [round(lift, 2) for lift in rules.lift]
    marker = {"color": lifts, "colorscale": theme.LOW_TO_HIGH, "colorbar": key, "opacity": 0.7}
    # A few rare pairs have lifts in the hundreds, which would leave all the others one colour.
    marker |= {"size": 5 if len(lifts) > 300 else 8, "cmin": min(lifts), "cmax": sorted(lifts)[len(lifts) * 9 // 10]}
    tip = "Support %{x:.2%}, confidence %{y:.0%}, lift %{marker.color:.1f}"
    trace = dots([round(x, 7) for x in rules.support], [round(y, 4) for y in rules.confidence], tip, marker)
    return figure(trace, x=theme.wide_axis("Support", rules.support, "~%"), y=axis("Confidence", ".0%"), height=320)


def graph(report: BasketsReport) -> Figure | None:
    """The items of the top rules in a column, with an arc from each item of a rule to the item that it offers."""
    links = _links(report.top_rules)
    if not links:
        return None
    items = list(_by_family(list(links)))
    rows, names = {item: row for row, item in enumerate(items)}, [report.names.get(item, item) for item in items]
    spans = {(rows[start], rows[end]): rule for (start, end), rule in links.items()}
    head = {"symbol": "triangle-left", "size": 10}
    offered = sorted({end for _, end in spans})
    return figure(
        *_arcs(spans, report),
        dots([_GAP] * len(offered), offered, marker=head),
        dots([0] * len(items), list(rows.values()), "%{text}", {"color": theme.INK, "size": 7}, text=names),
        x={"visible": False},
        y=labelled(names, range=[len(items) - 0.5, -0.5]),
        height=max(280, 60 + 26 * len(items)),
    )


def _links(rules: Sequence[Rule]) -> dict[tuple[str, str], Rule]:
    """The best rule for each pair of items, from as many rules as the plot has room for."""
    links, items = dict[tuple[str, str], Rule](), set[str]()
    for rule in rules:
        if len(wider := items | {*rule.antecedent, *rule.consequent}) <= ITEMS:
            items = wider
            for item in rule.antecedent:
                links.setdefault((item, rule.consequent[0]), rule)
    return links


def _by_family(pairs: Sequence[tuple[str, str]]) -> Iterator[str]:
    """Depth first, so that items which are linked stand together."""
    waiting, seen = [item for pair in reversed(pairs) for item in reversed(pair)], set[str]()
    while waiting:
        if (item := waiting.pop()) not in seen:
            seen.add(item)
            yield item
            waiting += [other for pair in reversed(pairs) if item in pair for other in pair]


def _arcs(spans: dict[tuple[int, int], Rule], report: BasketsReport) -> Iterator[Trace]:
    """One arc for each pair of rows, by its surer rule. Arcs of one shade share a trace, since traces are slow."""
    surest = {tuple(sorted(span)): rule for span, rule in sorted(spans.items(), key=lambda link: link[1].confidence)}
    shades = defaultdict[float, list[tuple[float | None, float | None, str]]](list)
    for (top, bottom), rule in surest.items():
        text, points = _described(rule, report), shades[round(rule.confidence * 5) / 5]
        for angle in _ARC:
            x, y = math.sqrt(bottom - top) * math.sin(angle), (bottom - top) * (1 - math.cos(angle)) / 2
            points.append((round(_GAP + x, 3), round(top + y, 3), text))
        points.append((None, None, ""))
    for confidence, points in shades.items():
        across, down, texts = zip(*points, strict=True)
        style = {"color": theme.ACCENT, "width": 0.7 + 2.5 * confidence, "shape": "spline"}
        yield line(across, down, "%{text}", text=texts, line=style, opacity=0.25 + 0.7 * confidence)


def _described(rule: Rule, report: BasketsReport) -> str:
    left, right = (
        " + ".join(theme.short(report.names.get(item, item), 24) for item in side)
        for side in (rule.antecedent, rule.consequent)
    )
    return f"{left} → {right}: {rule.confidence:.0%}"
