"""Purchases day by day: which days a log covers, where its holdout starts, and the weekly comparison."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.polynomial import Chebyshev

from penchant_models.arrays import Floats, Ints
from penchant_models.errors import BadInput, Option
from penchant_models.lifetime.arrays import WEEK_DAYS, YEAR_DAYS, to_date, to_day
from penchant_models.lifetime.behaviour import Behaviour, Outlook
from penchant_models.lifetime.config import LifetimeConfig
from penchant_models.lifetime.histories import Histories
from penchant_models.lifetime.ledger import Ledger
from penchant_models.lifetime.report import Week
from penchant_models.lifetime.season import Season
from penchant_models.parts import Parts

MAX_YEARS = 50
_STRAY_SHARE = 0.01
_STRAY_GAP_DAYS = 60
_CURVE_POINTS = 7


def covered_days(days: Ints, config: LifetimeConfig, counts: Ints | None = None) -> tuple[int, int]:
    """The first and last day. A mistyped date far ahead would make everyone look long gone, so it is refused.

    `counts` says how often each of `days` occurs.
    """
    first, last = int(days.min()), to_day(config.as_of) if config.as_of else int(days.max())
    if last - first > MAX_YEARS * YEAR_DAYS:
        raise BadInput(
            f"The dates run from {to_date(first)} to {to_date(last)}, past the limit of {MAX_YEARS} years. "
            f"Remove lines whose date is a placeholder; {Option('as_of')} leaves out those after a given day.",
            "date",
        )
    if config.as_of is None:
        _refuse_strays(np.bincount(days - first, counts).astype(np.int64), first)
    return first, last


def _refuse_strays(by_day: Ints, first: int) -> None:
    active, total = np.flatnonzero(by_day), by_day.sum()
    gaps, later = np.diff(active), total - np.cumsum(by_day[active])[:-1]
    usual = np.maximum.accumulate(np.append(0, gaps))[:-1]
    strays = np.flatnonzero((later <= _STRAY_SHARE * total) & (gaps > np.maximum(_STRAY_GAP_DAYS, 3 * usual)))
    if len(strays):
        before, after = (to_date(first + day) for day in active[strays[0] : strays[0] + 2])
        raise BadInput(
            f"Nothing is dated between {before} and {after}, and only {later[strays[0]]:,} of {total:,} dates come "
            "later, so they look mistyped. Correct them, or give the last day the data covers: "
            f"{Option('as_of', str(before))}.",
            "as_of",
        )


def holdout_start(first: int, last: int, config: LifetimeConfig) -> int:
    """As given, or else the last quarter of the time covered, in whole weeks and at most a year."""
    if config.holdout_from is None:
        return last + 1 - WEEK_DAYS * min(max((last - first + 1) // (4 * WEEK_DAYS), 1), 52)
    if not first < to_day(config.holdout_from) <= last:
        raise BadInput(
            f"The holdout must start after {to_date(first)} and by {to_date(last)}, not on {config.holdout_from}.",
            "holdout_from",
        )
    return to_day(config.holdout_from)


@dataclass(frozen=True, slots=True)
class Timeline:
    """Counts for each day from the first purchase to the ledger's last day."""

    days: Ints
    first: Ints
    repeats: Ints
    """Only by the customers of the histories."""

    @classmethod
    def of(cls, ledger: Ledger, histories: Histories, everyone: Histories, first_day: int) -> Self:
        length = everyone.as_of - first_day + 1
        known = np.zeros(len(ledger.ids), np.bool_)
        known[histories.customer] = True
        purchases = np.bincount(ledger.day[ledger.bought & known[ledger.customer]] - first_day, minlength=length)
        days, first = first_day + np.arange(length), np.bincount(everyone.age_days, minlength=length)[::-1]
        return cls(days, first, purchases - first * (days <= histories.as_of))

    def __add__(self, other: "Timeline") -> "Timeline":
        return Timeline(self.days, self.first + other.first, self.repeats + other.repeats)

    def weeks(self, behaviour: Behaviour, outlooks: Parts[Outlook], season: Season, start: int) -> list[Week]:
        """Before the holdout, what the model expects given only the first purchases; in it, its actual forecast."""
        fitted_days = start - int(self.days[0])
        fitted = _daily_fit(behaviour, self.first[:fitted_days], season.clock(int(self.days[0]), fitted_days - 1))
        predicted = np.append(fitted, _daily_forecast(outlooks, season.clock(start - 1, len(self.days) - fitted_days)))

        starts = np.union1d([0], np.arange(fitted_days % WEEK_DAYS, len(self.days), WEEK_DAYS))
        weekly = {
            name: np.add.reduceat(daily, starts)
            for name, daily in (("first", self.first), ("actual", self.repeats), ("predicted", predicted))
        }
        weekly |= {f"cumulative_{name}": np.cumsum(counts) for name, counts in weekly.items()}
        weekly |= {"days": np.diff(starts, append=len(self.days)), "in_holdout": starts >= fitted_days}
        return [
            Week(start=to_date(day), **{name: column[week].item() for name, column in weekly.items()})
            for week, day in enumerate(self.days[starts])
        ]


def _daily_fit(behaviour: Behaviour, newcomers: Ints, clock: Floats) -> Floats:
    """The repeats expected on each day of all who had arrived by then. `clock` is the season's time on each day."""
    ticks = np.arange(np.ceil(clock[-1]) + 1)
    arrivals = np.bincount(np.rint(clock).astype(np.int64), newcomers)
    cumulative = np.convolve(arrivals, behaviour.of_newcomer(ticks))[: len(ticks)]
    return np.asarray(np.diff(np.interp(clock, ticks, cumulative), prepend=0))


def _daily_forecast(outlooks: Parts[Outlook], clock: Floats) -> Floats:
    """The total is smooth in the root of time, so a few exact points, the last day among them, give every day."""
    roots = clock[-1] ** 0.5 * (1 - np.cos(np.linspace(0, np.pi, _CURVE_POINTS + 1))) / 2
    totals = outlooks.total(lambda outlook: outlook.total_purchases(roots[1:] ** 2))
    curve = Chebyshev.fit(roots, np.append(0, totals), _CURVE_POINTS)
    return np.diff(curve(np.sqrt(clock)))
