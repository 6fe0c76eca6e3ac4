"""The recommenders compared."""

from penchant.console.figures import theme
from penchant.console.figures.theme import Figure, axis, interval, whiskers
from penchant_models.recommend.report import Metrics, RecommenderReport, Situation
from penchant_models.recommend.summary import METHOD_NAMES


def methods(report: RecommenderReport) -> list[tuple[str, str, Metrics]]:
    """Each one's name, settings and figures: what is served, and then the rest, best first."""
    ranked = sorted(report.compared, key=lambda result: -result.metrics.hit_rate.value)
    return [("As served", "", report.metrics), *((METHOD_NAMES[r.method], r.settings, r.metrics) for r in ranked)]


def hit_rates(report: RecommenderReport, situation: Situation = "visit") -> Figure | None:
    if situation not in report.metrics.hit_rate_by_situation:
        return None
    names, _, metrics = zip(*methods(report), strict=True)
    rates = [interval(each.hit_rate_by_situation[situation]) for each in metrics]
    colours = [theme.ACCENT, *[theme.PALE] * (len(names) - 1)]
    x, tip = axis("Hidden item was among ten offers", "~%"), "%{text}: %{x:.1%}"
    return theme.ranking(names, [rate for rate, *_ in rates], tip, x, colour=colours, error_x=whiskers(rates))
