"""An uplift model's plots."""

from penchant.console.figures import theme
from penchant.console.figures.theme import Figure, axis, band, bars, dots, figure, interval, labelled, line, whiskers
from penchant_models.uplift.report import UpliftReport

_DRIVERS_SHOWN = 10


def gains(report: UpliftReport) -> Figure:
    shares = [point.share for point in report.curve]
    values, lows, highs = zip(*(interval(point.model) for point in report.curve), strict=True)
    likeliest, tip = [point.likeliest for point in report.curve], "%{y:+,.3~r} from treating %{x:.0%}"
    return figure(
        band(shares, lows, highs),
        line(shares, values, tip, name="By uplift"),
        line(shares, likeliest, tip, theme.WARM, name=f"{report.likeliest} first"),
        line([0, 1], [0, likeliest[-1]], colour=theme.FAINT, dash="dot", name="At random"),
        x=axis("Share of visitors treated", ".0%"),
        y=axis("Gain per 1,000 visitors"),
        height=320,
    )


def tenths(report: UpliftReport, arm: str) -> Figure:
    rows = [tenth for tenth in report.tenths if tenth.arm == arm]
    places, measured = list(range(len(rows))), [interval(row.measured) for row in rows]
    values = [at for at, *_ in measured]
    return figure(
        bars(places, [row.predicted for row in rows], "%{y:+.3~r} predicted", theme.PALE, name="Predicted"),
        dots(places, values, "%{y:+.3~r} measured", {"color": theme.INK}, error_y=whiskers(measured), name="Measured"),
        x=labelled([str(row.tenth) for row in rows], "Tenth of visitors, most changed first"),
        y=axis(f"Effect on {theme.short(report.metric)}"),
        height=320,
    )


def drivers(report: UpliftReport) -> Figure | None:
    if not (shown := [driver for driver in report.drivers[:_DRIVERS_SHOWN] if driver.importance]):
        return None
    names, sizes = [driver.feature for driver in shown], [driver.importance for driver in shown]
    return theme.ranking(names, sizes, "%{text}: %{x:.3~r}", axis("Mean change in the effect"))
