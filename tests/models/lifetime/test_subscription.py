from datetime import date

import polars as pl
import pytest
from scipy import stats

from penchant_models.errors import BadInput, NoSignal
from penchant_models.lifetime.config import LifetimeConfig
from penchant_models.lifetime.fit import fit
from penchant_models.lifetime.simulate import simulate_subscriptions
from penchant_models.lifetime.subscription import fit_subscriptions


def settings(**changes):
    columns = {"customer": "customer_id", "date": "start", "end": "end", "amount": "fee"}
    return LifetimeConfig(model="subscription", **columns | changes)


def subscriptions(*rows):
    return pl.DataFrame(rows, {"customer_id": str, "start": str, "end": str, "fee": float}, orient="row")


def test_a_given_retention_needs_no_dates_and_gives_the_textbook_value():
    config = settings(date=None, end=None, retention=0.8, margin=0.5, discount_rate=0.1, period="year")
    values = fit(pl.DataFrame({"customer_id": ["a", "b", "b"], "fee": [200, 20, 40]}), config).values
    assert values.sort("customer_id")["clv"].to_list() == pytest.approx(
        [100 * 0.8 / (1 + 0.1 - 0.8), 30 * 0.8 / (1 + 0.1 - 0.8)]
    )


def test_a_yearly_discount_rate_is_compounded_down_to_the_period():
    fitted = fit(subscriptions(("a", "2026-01-01", None, 10)), settings(retention=0.9, discount_rate=1.01**12 - 1))
    assert fitted.values["clv"].item() == pytest.approx(10 * 0.9 / (1.01 - 0.9))


def test_renewals_follow_the_calendar_and_an_ended_subscription_is_worth_nothing():
    rows = subscriptions(
        ("a", "2026-01-01", "2026-02-01", 10),
        ("b", "2026-01-01", "2026-02-02", 10),
        ("c", "2026-01-31", None, 10),
        ("d", "2026-01-01", "2026-01-01", 10),
        ("d", "2026-02-10", "9999-12-31", 30),
    )
    values = fit(rows, settings(retention=0.5, as_of="2026-02-28")).values.sort("customer_id")
    assert values.select("frequency", "recency_days", "total_spend", "p_alive", "clv").rows() == [
        (0, 0, 10, 0, 0),
        (1, 31, 20, 0, 0),
        (1, 28, 20, 1, 10),
        (1, 40, 40, 1, 30),
    ]


@pytest.mark.parametrize("days_early", [0, 20])
def test_planted_retention_is_recovered_though_most_still_subscribe(days_early):
    rows = simulate_subscriptions(30_000, 0.9, days=200, last_day=date(2025, 6, 30))
    rows = rows.with_columns(end=pl.col("end") - pl.duration(days=days_early))
    report = fit(rows, settings(as_of="2025-06-01")).report
    assert report.subscriptions.active > 2 * report.subscriptions.ended
    for estimate, truth in ((report.subscriptions.estimated_retention, 0.9), (report.holdout.bias, 0)):
        four_standard_errors = estimate.high - estimate.low
        assert abs(estimate.value - truth) < four_standard_errors < 0.02
    assert report.holdout.gain.low > 0


def test_survival_is_kaplan_meier():
    ended = [(f"e{n}", "2025-01-01", f"2025-{month:02}-01", 5) for n, month in enumerate([2, 2, 3, 4, 4, 5])]
    running = [(f"r{n}", f"2025-{month:02}-01", None, 5) for n, month in enumerate([1, 1, 4, 5, 6])]
    found = fit(subscriptions(*ended, *running), settings()).report.subscriptions
    truth = stats.ecdf(stats.CensoredData([1, 1, 2, 3, 3, 4], right=[5, 5, 2, 1])).sf
    assert [point.observed.value for point in found.survival] == pytest.approx(truth.evaluate([1, 2, 3, 4, 5]))
    assert found.survival[2].observed.high == pytest.approx(truth.confidence_interval().high.evaluate(3))
    assert found.retention == pytest.approx(21 / 27)


def test_scheduled_ends_do_not_move_the_day_of_the_export():
    rows = simulate_subscriptions(500, last_day=date(2025, 6, 30)).with_columns(
        pl.col("end").fill_null(date(2025, 12, 31))
    )
    report = fit_subscriptions([rows], settings(), today=date(2025, 8, 1)).report
    assert report.as_of == rows["start"].max()
    assert report.subscriptions.retention == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize(
    ("end", "changes", "error", "message"),
    [
        (None, {}, NoSignal, "too little data"),
        (None, {"end": None}, BadInput, "or give the retention"),
        ("2024-01-01", {}, BadInput, "'a' ends on 2024-01-01, before its start"),
    ],
)
def test_what_gives_no_retention_is_explained(end, changes, error, message):
    with pytest.raises(error, match=message):
        fit(subscriptions(("a", "2025-01-01", end, 5)), settings(**changes))


def test_monthly_payments_are_one_subscription_at_the_latest_fee():
    rows = subscriptions(("a", "2026-01-05", None, 10), ("a", "2026-02-05", None, 10), ("a", "2026-03-05", None, 12))
    values = fit(rows, settings(end=None, retention=0.5)).values
    assert values.select("frequency", "total_spend", "clv").rows() == [(2, 32, 12)]
