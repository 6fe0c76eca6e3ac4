"""The value of a subscriber: M·r / (1 + d − r), for margin M, retention r and discount rate d, all per period.

This is the worth of the renewals to come (Gupta and Lehmann 2003). The period already paid for is not in it.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Self

import numpy as np
import polars as pl
from scipy.special import xlogy

from penchant_models.arrays import Flags, Floats, Ints
from penchant_models.errors import BadInput, NoSignal, Option
from penchant_models.estimates import Estimate
from penchant_models.frames import Frame
from penchant_models.lifetime.arrays import WEEK_DAYS, sum_by, to_date, to_day
from penchant_models.lifetime.config import LifetimeConfig, Period
from penchant_models.lifetime.holdout import Comparison
from penchant_models.lifetime.intervals import around
from penchant_models.lifetime.lines import number_ids, usable_lines
from penchant_models.lifetime.report import Holdout, LineCounts, Subscriptions, SurvivalPoint
from penchant_models.lifetime.timeline import covered_days, holdout_start
from penchant_models.lifetime.valuation import Valuation, require_purchases, try_holdout
from penchant_models.parts import Parts

PERIODS_A_YEAR: dict[Period, int] = {"week": 52, "month": 12, "quarter": 4, "year": 1}
MIN_ENDINGS = 5
_QUIET_DAYS = 31
_RUNNING = 2_000_000
"""The end of a subscription that has none: a day some thousands of years ahead."""


def _whole_periods(start: Ints, until: Ints | int, period: Period) -> Ints:
    """The renewal dates after `start`, through `until`. Monthly from 31 January, the first is February's last day."""
    if period == "week":
        return np.maximum((until - start) // WEEK_DAYS, 0)
    first, last = start.astype("datetime64[D]"), np.asarray(until).astype("datetime64[D]")
    first_month, last_month = first.astype("datetime64[M]"), last.astype("datetime64[M]")
    ends_month = (last + np.timedelta64(1, "D")).astype("datetime64[M]") > last_month
    due = (last - last_month >= first - first_month) | ends_month
    months = (last_month - first_month).astype(np.int64) - ~due
    return np.asarray(np.maximum(months // (12 // PERIODS_A_YEAR[period]), 0))


@dataclass(frozen=True, slots=True)
class _Terms:
    """Subscriptions as they stood on one day."""

    renewals: Ints
    active: Flags
    lapsed: Flags
    """Ended, and the renewal that it missed has fallen due. Counting it sooner than its peers' would bias the rate."""

    @classmethod
    def on(cls, day: int, start: Ints, end: Ints, period: Period) -> Self:
        renewals = _whole_periods(start, np.minimum(end - 1, day), period)
        return cls(renewals, end > day, renewals < _whole_periods(start, day, period))

    def retention(self) -> Estimate:
        """Renewals over chances to renew. A running subscription counts for the chances it has had, and no more."""
        renewed, lapsed = int(self.renewals.sum()), int(self.lapsed.sum())
        if lapsed < MIN_ENDINGS:
            raise NoSignal(
                f"There is too little data to estimate retention: {lapsed} subscriptions have missed a renewal, and "
                f"at least {MIN_ENDINGS} must have. Give the retention instead."
            )
        return Estimate.of_share(renewed / (renewed + lapsed), renewed + lapsed)

    def survival(self, retention: float) -> list[SurvivalPoint]:
        """Kaplan-Meier, with Greenwood's interval."""
        at_risk = np.cumsum(np.bincount(self.renewals + self.lapsed)[::-1])[::-1][1:]
        lost = np.bincount(self.renewals[self.lapsed], minlength=len(at_risk))
        shares = np.cumprod(1 - lost / at_risk)
        errors = shares * np.sqrt(np.cumsum(lost / (at_risk * np.maximum(at_risk - lost, 1))))
        return [
            SurvivalPoint(renewals=n, at_risk=count, observed=around(share, error, 0, 1), modelled=retention**n)
            for n, (count, share, error) in enumerate(zip(at_risk.tolist(), shares, errors, strict=True), start=1)
        ]


def fit_subscriptions(batches: Iterable[Frame], config: LifetimeConfig, today: date) -> Valuation:
    if config.retention is None and config.end is None:
        raise BadInput("Name the column of end dates, or give the retention.", "end")
    if config.end and not config.date:
        raise BadInput("Name the column of start dates.", "date")
    rows, lines = _subscriptions(batches, config)
    start, end, fee = rows["day"].to_numpy(), rows["end"].to_numpy(), rows["amount"].to_numpy()
    first, last = covered_days(_past_dates(start, end, today), config) if config.date else (0, 0)
    terms = _Terms.on(last, start, end, config.period)

    estimated, holdout, notes = None, None, list[str]()
    if (retention := config.retention) is None:
        estimated = terms.retention()
        retention, cut = estimated.value, holdout_start(first, last, config)
        holdout, notes = try_holdout(lambda: _check(start, end, fee, cut, last, config), config)
    if config.end is None:
        notes.append("There is no column of end dates, so every customer counts as subscribed, at their latest fee.")
    if config.as_of is None and last > start.max() + _QUIET_DAYS:
        notes.append(
            f"The last subscription starts on {to_date(start.max())}, yet the last end, {to_date(last)}, is taken as "
            f"the day of the export. If the export is older than that, give its day with {Option('as_of')}."
        )
    discount = (1 + config.discount_rate) ** (1 / PERIODS_A_YEAR[config.period]) - 1
    found = Subscriptions(
        period=config.period,
        active=terms.active.sum(),
        ended=(~terms.active).sum(),
        retention=retention,
        estimated_retention=estimated,
        discount_rate=discount,
        survival=terms.survival(retention) if config.end else [],
    )
    return Valuation.of(
        Parts.here(_values(rows, terms, last, found, config)),
        config,
        lines=lines,
        first_day=to_date(first) if config.date else None,
        as_of=to_date(last) if config.date else None,
        horizon_days=None,
        parameters={"retention": retention, "discount_rate": discount},
        holdout=holdout,
        subscriptions=found,
        notes=notes,
    )


def _past_dates(start: Ints, end: Ints, today: date) -> Ints:
    """If some ends are still to come, the file holds scheduled ends, and only the starts show how far it reaches."""
    ends = end[end < _RUNNING]
    return start if (ends > to_day(today)).any() else np.append(start, ends)


def _subscriptions(batches: Iterable[Frame], config: LifetimeConfig) -> tuple[pl.DataFrame, LineCounts]:
    parts = [usable_lines(batch, config) for batch in batches]
    lines = sum((counts for _, counts in parts), LineCounts())
    require_purchases(lines)
    rows = pl.concat(rows for rows, _ in parts).filter(pl.col("amount") > 0)
    rows = rows.with_columns(
        day=(pl.col("day") if config.date else pl.lit(0)).cast(pl.Int64),
        end=(pl.col("end") if config.end else pl.lit(None)).cast(pl.Int64).fill_null(_RUNNING),
    )
    if len(backwards := rows.filter(pl.col("end") < pl.col("day"))):
        customer, start, end = backwards.select("customer", "day", "end").row(0)
        raise BadInput(f"A subscription of {customer!r} ends on {to_date(end)}, before its start on {to_date(start)}.")
    return (rows if config.end else _superseded(rows)).sort("day", "end", "amount"), lines


def _superseded(rows: pl.DataFrame) -> pl.DataFrame:
    """Without end dates, a customer's rows are payments or changes of plan, so each ends where the next begins."""
    starts = rows.select("customer", "day").unique().sort("customer", "day")
    same_customer = pl.col("customer") == pl.col("customer").shift(-1)
    ends = starts.with_columns(end=pl.when(same_customer).then(pl.col("day").shift(-1)).otherwise(_RUNNING))
    return rows.drop("end").join(ends, on=["customer", "day"])


def _values(rows: pl.DataFrame, terms: _Terms, last: int, found: Subscriptions, config: LifetimeConfig) -> pl.DataFrame:
    """A customer with several subscriptions is worth the sum of those that still run."""
    ids, customer = number_ids(rows["customer"])
    start, fee, retention = rows["day"].to_numpy(), rows["amount"].to_numpy(), found.retention
    first, latest = np.full(len(ids), _RUNNING), np.full(len(ids), -_RUNNING)
    np.minimum.at(first, customer, start)
    np.maximum.at(latest, customer, _renewal_day(start, terms.renewals, config.period))
    running, fees = sum_by(customer, terms.active), sum_by(customer, fee * terms.active)
    payments, paid = sum_by(customer, terms.renewals + 1), sum_by(customer, fee * (terms.renewals + 1))
    first_fee = fee[np.unique(customer, return_index=True)[1]]
    return pl.DataFrame(
        {
            "customer_id": ids,
            "first_purchase": pl.Series(first if config.date else [None] * len(ids)).cast(pl.Date),
            "frequency": payments.astype(np.int64) - 1,
            "recency_days": latest - first,
            "age_days": last - first,
            "total_spend": paid,
            "repeat_spend": (paid - first_fee) / np.maximum(payments - 1, 1),
            "p_alive": np.minimum(running, 1),
            "expected_purchases": running * retention / (1 - retention),
            "expected_spend": np.where(running > 0, fees / np.maximum(running, 1), paid / payments),
            "clv": fees * config.margin * retention / (1 + found.discount_rate - retention),
        }
    )


def _renewal_day(start: Ints, renewals: Ints, period: Period) -> Ints:
    if period == "week":
        return start + WEEK_DAYS * renewals
    months = pl.Series(renewals * (12 // PERIODS_A_YEAR[period])).cast(pl.String) + "mo"
    return pl.Series(start).cast(pl.Date).dt.offset_by(months).to_physical().to_numpy().astype(np.int64)


def _check(start: Ints, end: Ints, fee: Floats, cut: int, last: int, config: LifetimeConfig) -> Holdout:
    """Estimates retention before `cut`, and forecasts the renewals of those that had not lapsed by then."""
    known = start < cut
    start, end, fee = start[known], end[known], fee[known]
    before, after = (_Terms.on(day, start, end, config.period) for day in (cut - 1, last))
    retention, open_ = before.retention().value, ~before.lapsed
    if not open_.any():
        raise NoSignal("No subscription was running when the holdout began.")
    chances = (_whole_periods(start, last, config.period) - before.renewals)[open_]
    actual = (after.renewals - before.renewals)[open_]
    predicted = retention * (1 - retention**chances) / (1 - retention)
    comparison = Comparison(before.renewals[open_], actual, predicted, chances, actual * fee[open_], fee[open_])
    log_likelihood = xlogy(before.renewals.sum(), retention) + xlogy(before.lapsed.sum(), 1 - retention)
    return comparison.report(config, cut, last, {"retention": retention}, log_likelihood)
