"""A propensity model's plots."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from random import Random

from penchant.console.figures import theme
from penchant.console.figures.theme import Figure, axis, band, bars, dots, figure, interval, labelled, line, whiskers
from penchant_models.audiences.report import AudienceReport
from penchant_models.propensity.report import Bin, FeatureReport, PropensityReport, SwarmCell

RANKED = 10
SWARM_DOTS = 200
_SWARM_COLUMNS = 90
_EFFECT = "Effect on the score (log-odds)"


def gains(report: PropensityReport) -> Figure:
    reach = [0, *(point.reach for point in report.gains)]
    found, lows, highs = zip((0, 0, 0), *(interval(point.buyers) for point in report.gains), strict=True)
    return figure(
        band(reach, lows, highs),
        line(reach, found, "The best %{x:.0%} of visitors hold %{y:.0%} of buyers", name="This model"),
        line([0, 1], [0, 1], colour=theme.FAINT, dash="dot", name="At random"),
        x=axis("Visitors reached, best scores first", ".0%"),
        y=axis("Buyers found", ".0%", range=[0, 1.02]),
    )


def calibration(report: PropensityReport) -> Figure:
    scores, rates = [part.score for part in report.calibration], [interval(part.rate) for part in report.calibration]
    ends = [min(*scores, *(low for _, low, _ in rates)), max(*scores, *(high for *_, high in rates))]
    tip, errors = "Scored %{x:.1%}, and %{y:.1%} bought", whiskers(rates, theme.ACCENT)
    return figure(
        dots(scores, [rate for rate, *_ in rates], tip, error_y=errors, name="A tenth of visitors"),
        line(ends, ends, colour=theme.FAINT, dash="dot", name="Perfect", zorder=-1),
        x=axis("Score", "~%"),
        y=axis("Bought", "~%"),
    )


def importance(report: PropensityReport) -> Figure:
    sizes = [interval(feature.shap_importance) for feature in report.features[:RANKED]]
    names, means = [feature.name for feature in report.features[:RANKED]], [size for size, *_ in sizes]
    ranked = theme.ranking(names, means, "%{text}: %{x:.3f}", axis("Mean effect (|SHAP|)"), error_x=whiskers(sizes))
    ranked["layout"]["height"] = _height(len(names))
    return ranked


def beeswarm(report: PropensityReport) -> Figure:
    """The report holds cells of like rows, not people, so each dot stands for an equal share of a feature's rows."""
    features, random = report.features[:RANKED], Random(0)
    effects = [cell.shap for feature in features for cell in feature.swarm]
    step = (max(effects) - min(effects)) / _SWARM_COLUMNS or 1
    swarm = [dot for row, feature in enumerate(features) for dot in _swarm(feature.swarm, row, step, random)]
    plain, shaded = [dot for dot in swarm if dot[2] is None], [dot for dot in swarm if dot[2] is not None]
    key = {"tickvals": [0.06, 0.94], "ticktext": ["Low", "High"], "thickness": 8, "len": 0.5, "outlinewidth": 0}
    shades = {"colorscale": theme.LOW_TO_HIGH, "cmin": 0, "cmax": 1, "colorbar": key, "color": [d[2] for d in shaded]}
    traces = [
        dots([dot[0] for dot in part], [dot[1] for dot in part], marker={"size": 4.5, "opacity": 0.85, **marker})
        for part, marker in ((plain, {"color": theme.FAINT}), (shaded, shades))
        if part
    ]
    rows = labelled([feature.name for feature in features], range=[len(features) - 0.5, -0.5])
    return figure(*traces, x=axis(_EFFECT), y=rows, height=_height(len(features)))


def _height(rows: int) -> int:
    return max(280, 60 + 32 * rows)


def _swarm(
    cells: Sequence[SwarmCell], row: int, step: float, random: Random
) -> list[tuple[float, float, float | None]]:
    """Dots with about the same effect pile up on either side of the feature's row."""
    ends = list(accumulate(cell.share for cell in cells))
    drawn = [cells[bisect_left(ends, ends[-1] * (dot + 0.5) / SWARM_DOTS)] for dot in range(SWARM_DOTS)]
    random.shuffle(drawn)
    piles, placed = Counter[float](), []
    for cell in drawn:
        effect = cell.shap + random.uniform(-0.5, 0.5) * step
        level = piles[effect // step]
        piles[effect // step] += 1
        placed.append((round(effect, 3), (level + 1) // 2 * (-1) ** level, cell.percentile))
    spacing = min(0.07, 0.8 / max(piles.values()))
    return [(effect, round(row + level * spacing, 3), shade) for effect, level, shade in placed]


def dependence(feature: FeatureReport) -> Figure:
    parts, values = _parts(feature)
    ranges = sum(part.middle is not None for part in parts) if feature.kind != "flag" else 0
    effects = [(part.shap_mean, part.shap_low, part.shap_high) for part in parts]
    places, (means, lows, highs) = list(range(len(parts))), zip(*effects, strict=True)
    labels, tip = [part.label for part in parts], "%{text}: %{y:+.2f}"
    spread = whiskers(effects[ranges:], theme.PALE)
    return figure(
        band(places[:ranges], lows[:ranges], highs[:ranges]),
        line(places[:ranges], means[:ranges], tip, text=labels[:ranges], mode="lines+markers"),
        dots(places[ranges:], means[ranges:], tip, text=labels[ranges:], error_y=spread),
        x=values,
        y=axis(_EFFECT),
        height=300,
    )


def rates(feature: FeatureReport) -> Figure:
    parts, values = _parts(feature)
    heights, labels = [part.rate for part in parts], [f"{part.label} ({part.share:.1%} of rows)" for part in parts]
    trace = bars(list(range(len(parts))), heights, "%{text}: %{y:.1%} bought", theme.PALE, text=labels)
    return figure(trace, x=values, y=axis("Bought", "~%"), height=300)


def _parts(feature: FeatureReport) -> tuple[list[Bin], dict[str, object]]:
    """The bins that hold any row, and their axis. A range of numbers is marked with its median."""
    parts = [part for part in (*feature.bins, feature.other, feature.missing) if part and part.share]
    ticks = [
        theme.number(part.middle)
        if feature.kind == "number" and part.middle is not None
        else theme.short(part.label, 16)
        for part in parts
    ]
    return parts, labelled(ticks, feature.name, range=[-0.6, len(parts) - 0.4], tickfont={"size": 11})


def against_model(measured: AudienceReport) -> Figure:
    """A rule beside the best that the model's own scores do at each reach."""
    reach, rate = [point.reach for point in measured.curve], [point.rate for point in measured.curve]
    traces = [
        line(reach, rate, "The model's best %{x:.0%}: %{y:.1%} buy", name="The model's best scores"),
        line([0, 1], [measured.base_rate] * 2, colour=theme.FAINT, dash="dot", name="Everyone"),
    ]
    if measured.rate is not None:
        errors = whiskers([(measured.rate, measured.rate_low or 0, measured.rate_high or 0)], theme.WARM)
        tip, marker = "This rule reaches %{x:.1%}: %{y:.1%} buy", {"color": theme.WARM, "size": 12}
        traces.append(dots([measured.reach], [measured.rate], tip, marker, error_y=errors, name="This rule"))
    return figure(*traces, x=axis("Reach", ".0%", range=[0, 1.01]), y=axis("Bought", "~%"))
