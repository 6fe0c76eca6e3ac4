"""A page's baseline, variance and traffic, from its past."""

from datetime import date
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from penchant_models.errors import BadInput
from penchant_models.experiments import columns
from penchant_models.experiments.config import PLANNED_WEEKS, HistoryConfig
from penchant_models.experiments.report import History, HistoryDay, Window
from penchant_models.frames import Frame, as_polars

MIN_DAYS = 3
RECENT_DAYS = 182
ANOMALY_DEVIATIONS = 4


def summarise(data: Frame, config: HistoryConfig, unit: Literal["visitor", "day"] = "visitor") -> History:
    """From the last 26 weeks of `data`, whose rows are visits, visitors or whole days."""
    rows = _rows(data, config)
    is_rate = _is_rate(rows, config)
    daily = _daily(rows, config, is_rate or unit == "visitor")
    if daily.height < MIN_DAYS:
        raise BadInput(f"The history has {daily.height} days; a plan needs at least {MIN_DAYS}.", "date")
    totals_only = daily.height == rows.height and not config.visitors
    if totals_only and unit == "visitor":
        raise BadInput(
            "The history has one row a day. Name the column with each day's number of visitors or, if the test "
            "will randomise days, plan it with the unit 'day'.",
            "visitors",
        )
    normal = daily.filter(~pl.col("anomalous"))
    mean, spread = float(normal["value"].to_numpy().mean()), float(normal["value"].to_numpy().std(ddof=1))
    if mean <= 0:
        raise BadInput(f"The mean of {config.metric!r} is {mean:g}, so there is no baseline to lift.", "metric")
    if unit == "day":
        windows = [Window(days=7, units=7, mean=mean, sd=spread)]
    else:
        windows = _windows(rows.join(normal, on="day", how="semi"), _normal_days(daily, config), config, is_rate)
    return History(
        unit=unit,
        is_rate=is_rate and unit == "visitor",
        windows=windows,
        daily_spread=spread / mean,
        days=[
            HistoryDay(day=day, visitors=None if totals_only else visitors, value=value, anomalous=anomalous)
            for day, visitors, value, anomalous in daily.iter_rows()
        ],
    )


def _rows(data: Frame, config: HistoryConfig) -> pl.DataFrame:
    """Under fixed names: day, y, and the row's number of visitors or its visitor."""
    frame = as_polars(data, config.date, config.metric, config.visitor, config.visitors)
    rows = pl.DataFrame({"day": columns.days(frame[config.date]), "y": columns.numbers(frame[config.metric])})
    rows = rows.with_columns(visitors=columns.numbers(frame[config.visitors]) if config.visitors else 1.0)
    if config.visitor and not config.visitors:
        rows = rows.with_columns(visitor=columns.visitors(frame[config.visitor]))
    if not config.visitors and rows["day"].n_unique() < rows.height:
        rows = rows.with_columns(pl.col("y").fill_null(0))  # a visit that bought nothing; a blank day is unknown
    recent = pl.col("day") > pl.col("day").max() - pl.duration(days=RECENT_DAYS)
    return rows.drop_nulls().filter(recent, pl.col("visitors") > 0)


def _is_rate(rows: pl.DataFrame, config: HistoryConfig) -> bool:
    y, visitors = rows["y"], rows["visitors"]
    if config.visitors and y.is_between(0, 1).all() and not columns.is_flag(y):
        raise BadInput(
            f"{config.metric!r} looks like a rate. Beside a number of visitors, give the day's total.", "metric"
        )
    return bool(((y == y.round()) & (y >= 0) & (y <= visitors)).all())


def _daily(rows: pl.DataFrame, config: HistoryConfig, per_visitor: bool) -> pl.DataFrame:
    """day, visitors, value (per visitor, or the total) and anomalous."""
    if "visitor" in rows.columns:
        rows = rows.group_by("day", "visitor").agg(_outcome(rows), pl.col("visitors").first())
    daily = rows.group_by("day").agg(pl.col("visitors", "y").sum(), squares=(pl.col("y") ** 2).sum()).sort("day")
    visitors, totals, squares = (daily[name].to_numpy() for name in ("visitors", "y", "squares"))
    if daily.height < MIN_DAYS:
        return daily
    values = totals / visitors if per_visitor else totals
    if config.visitors:
        chance = np.sqrt(abs(totals.sum()) / visitors.sum() * visitors)
    else:
        # A day with one large order is luck, and leaving it out would understate the variance.
        own = np.maximum(squares - totals**2 / visitors, 0)
        chance = np.sqrt(np.maximum(own, np.median(own)))
    days = daily["day"].to_list()
    odd = anomalies(days, visitors, np.sqrt(visitors))
    odd |= anomalies(days, values, chance / visitors if per_visitor else chance)
    return daily.select("day", "visitors", value=values, anomalous=odd if (~odd).sum() >= MIN_DAYS else False)


def anomalies(days: list[date], values: NDArray[np.float64], chance: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Days far from the level of the weeks around them, allowing for the weekday and for sampling error (`chance`).

    Far means four robust deviations and a factor of 1.3, or of 2 while there are too few weeks to know the weekdays.
    """
    usual = np.array([np.median(values[max(place - 14, 0) : place + 15]) for place in range(len(values))])
    factor = 2.0
    if len(values) >= 21 and (usual > 0).all():
        weekdays, factor = np.array([day.weekday() for day in days]), 1.3
        usual *= np.array([np.median((values / usual)[weekdays == weekday]) for weekday in weekdays])
    distance = np.abs(values - usual)
    deviation = np.maximum(1.4826 * np.median(distance), chance)
    return np.asarray(
        (distance > ANOMALY_DEVIATIONS * deviation) & ((values > usual * factor) | (values < usual / factor))
    )


def _outcome(rows: pl.DataFrame) -> pl.Expr:
    return pl.col("y").max() if columns.is_flag(rows["y"]) else pl.col("y").sum()


def _normal_days(daily: pl.DataFrame, config: HistoryConfig) -> pl.Series:
    """The latest first. In a list of visits, a day without a row is a day without visitors, and counts."""
    days = daily["day"] if config.visitors else pl.date_range(daily["day"][0], daily["day"][-1], eager=True)
    return days.filter(~days.is_in(daily.filter("anomalous")["day"].implode())).reverse()


def _windows(rows: pl.DataFrame, days: pl.Series, config: HistoryConfig, is_rate: bool) -> list[Window]:
    if "visitor" not in rows.columns:
        visitors = float(rows["visitors"].sum())
        sd = None if config.visitors or is_rate else float(rows["y"].to_numpy().std(ddof=1))
        return [Window(days=7, units=7 * visitors / len(days), mean=float(rows["y"].sum()) / visitors, sd=sd)]
    windows, outcome = [], _outcome(rows)
    for length in range(7, min(len(days), 7 * PLANNED_WEEKS) + 1, 7) or [len(days)]:
        y = rows.filter(pl.col("day") >= days[length - 1]).group_by("visitor").agg(outcome)["y"].to_numpy()
        if len(y) > 1 and y.mean() > 0:
            windows.append(Window(days=length, units=len(y), mean=y.mean(), sd=None if is_rate else y.std(ddof=1)))
    if not windows:
        raise BadInput(f"Nobody has any {config.metric!r} in the last weeks, so there is no baseline.", "metric")
    return windows
